<?php
// USE_ZEND_DTRACE=1 php -n calls.php [wait]
// Expected: Shop::slow 3 calls of 20 ms, twice 100 calls, and one RuntimeException that is caught.
// With "wait": prints READY, waits for a line before the work and another after it.
class Shop { function slow() { usleep(20000); } }
function twice($n) { return 2 * $n; }

$waits = $argc > 1;
if ($waits) { echo "READY\n"; fgets(STDIN); }
for ($i = 0; $i < 3; $i++) (new Shop)->slow();
for ($i = 0; $i < 100; $i++) twice($i);
try { throw new RuntimeException("sold out"); } catch (Exception $e) {}
echo "DONE\n";
if ($waits) fgets(STDIN);
