// HotSpot's internal probes.

provider hs_private {
	probe safepoint__begin();
	probe safepoint__end();
};
