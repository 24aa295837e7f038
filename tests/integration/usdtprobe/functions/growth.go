// Four goroutines recurse until their stacks have grown several times, and sleep at the bottom, so
// that they may wake on another thread. One call panics and recovers. It prints "1204 -1".
package main

import (
	"fmt"
	"time"
)

type worker struct{ results chan int }

//go:noinline
func descend(depth int) int {
	var padding [32]int

	padding[depth%32] = 1
	if depth == 0 {
		time.Sleep(time.Millisecond)
		return padding[0]
	}
	return descend(depth-1) + padding[depth%32]
}

//go:noinline
func (w *worker) run(depth int) {
	w.results <- descend(depth)
}

//go:noinline
func fail() {
	panic("failed")
}

//go:noinline
func survive() (result int) {
	defer func() {
		recover()
		result = -1
	}()
	fail()
	return 0
}

func main() {
	w := &worker{make(chan int)}
	sum := 0

	for i := 0; i < 4; i++ {
		go w.run(300)
	}
	for i := 0; i < 4; i++ {
		sum += <-w.results
	}
	fmt.Println(sum, survive())
}
