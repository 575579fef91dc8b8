//go:build linux || darwin

package link

import (
	"net"
	"runtime"
	"syscall"
)

// limitUnsent makes a write block while the link is behind. In front of a tunnel
// on loopback the kernel would take megabytes at once, and their slow way out
// would look like silence. Unlike a small send buffer, this does not limit the
// bytes in flight. A connection that cannot do it is left as it is.
func limitUnsent(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return
	}
	notSentLowWater := 25 // TCP_NOTSENT_LOWAT, which package syscall lacks
	if runtime.GOOS == "darwin" {
		notSentLowWater = 0x201
	}
	_ = raw.Control(func(fd uintptr) {
		_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, notSentLowWater, 2*writePiece)
	})
}
