//go:build !linux && !darwin

package link

import "net"

// limitUnsent has no socket option to set on this system.
func limitUnsent(net.Conn) {}
