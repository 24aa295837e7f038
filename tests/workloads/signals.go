// Busy goroutines that the runtime preempts by signal, a child, a timer and a nil dereference.
// Prints "3 <nil> recovered 0": the child's status, the timer's error, and the signals that came.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

func dereference(pointer *int) (outcome string) {
	defer func() {
		if recover() != nil {
			outcome = "recovered"
		}
	}()
	return fmt.Sprint(*pointer)
}

func main() {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGCONT, syscall.SIGTRAP, syscall.SIGTERM)
	for i := 0; i < 4; i++ {
		go func() {
			for {
			}
		}()
	}
	child := exec.Command("sh", "-c", "exit 3")
	child.Run()
	limit, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	time.Sleep(50 * time.Millisecond)
	fmt.Println(child.ProcessState.ExitCode(), limit.Err(), dereference(nil), len(signals))
}
