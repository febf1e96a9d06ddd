package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const timedLine = `{"type":"assistant","session_id":"` + conversation + `","message":{"role":"assistant","content":[{"type":"text","text":"at=%d;"}]}}` + "\n"

// tick says lines at a steady rate. A hundred stand-ins share the machine with what they measure, so
// it uses no Go timer and no ordinary system call: each would wake the runtime's monitor thread.
func tick(rate, lines int) {
	runtime.GOMAXPROCS(1)
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK)
	must(err)
	timer := os.NewFile(uintptr(fd), "timer")
	defer timer.Close()
	gap := unix.NsecToTimespec(int64(time.Second) / int64(rate))
	must(unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: gap, Value: gap}, nil))
	conn, err := timer.SyscallConn()
	must(err)

	var line []byte
	must(conn.Read(func(fd uintptr) (done bool) {
		var due uint64
		_, _, _ = unix.RawSyscall(unix.SYS_READ, fd, uintptr(unsafe.Pointer(&due)), unsafe.Sizeof(due)) // It fails when none is due.
		for ; due > 0 && lines > 0; due, lines = due-1, lines-1 {
			line = fmt.Appendf(line[:0], timedLine, time.Now().UnixNano())
			if _, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(unix.Stdout), uintptr(unsafe.Pointer(&line[0])), uintptr(len(line))); errno != 0 {
				must(errno)
			}
		}
		return lines == 0
	}))
}
