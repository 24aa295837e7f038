// Four goroutines recurse until their stacks have grown several times, and sleep at the bottom, so
// that they may wake on another thread. One call panics and recovers, and one ends its goroutine; each is
// followed by a deeper call to `mark`, whose argument says whether it is within those. It prints
// "1204 -1".
package main

import (
	"fmt"
	"runtime"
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
func mark(isInside bool) {
}

//go:noinline
func markDeeper() {
	var padding [64]bool

	padding[time.Now().Unix()%2] = true
	mark(padding[63])
}

//go:noinline
func quit(done chan int) {
	defer close(done)
	mark(true)
	runtime.Goexit()
}

//go:noinline
func fail() {
	mark(true)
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
	markDeeper()

	// With one processor, the second goroutine gets the descriptor of the first.
	runtime.GOMAXPROCS(1)
	done := make(chan int)
	go quit(done)
	<-done
	go func() {
		markDeeper()
		w.results <- 0
	}()
	<-w.results
}
