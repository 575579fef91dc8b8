package gateway

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// A connection's first packets begin with a protocol version, or with one of these.
const (
	cancelRequest = 1234<<16 | 5678
	tlsRequest    = 1234<<16 | 5679
	gssRequest    = 1234<<16 | 5680
)

// negotiate answers requests for encryption until the startup message comes.
func (c *conn) negotiate() (*pgproto3.StartupMessage, error) {
	const maxRequests = 3 // GSS, TLS, startup
	for range maxRequests {
		packet, err := readPacket(c.socket)
		if err != nil {
			return nil, loginError(err)
		}
		switch code := binary.BigEndian.Uint32(packet); code {
		case cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(packet) == nil {
				c.server.cancelStatement(request.ProcessID, request.SecretKey)
			}
			return nil, errGone
		case tlsRequest, gssRequest:
			if err := c.offerEncryption(code == tlsRequest); err != nil {
				return nil, err
			}
		default:
			return c.agreeOnProtocol(packet)
		}
	}
	return nil, violation("too many requests for encryption")
}

// readPacket reads nothing beyond the packet, so that plain text sent behind a
// request for TLS cannot pass for encrypted.
func readPacket(r io.Reader) ([]byte, error) {
	const longest = 10_000 // as in PostgreSQL
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:])) - 4
	if size < 4 || size > longest {
		return nil, violation("this is PostgreSQL's protocol 3, and the message is not")
	}
	packet := make([]byte, size)
	_, err := io.ReadFull(r, packet)
	return packet, err
}

func (c *conn) offerEncryption(wantsTLS bool) error {
	_, encrypted := c.socket.(*tls.Conn)
	if !wantsTLS || encrypted || c.server.opts.TLS == nil {
		c.out = append(c.out, 'N')
		return c.flush()
	}
	c.out = append(c.out, 'S')
	if err := c.flush(); err != nil {
		return err
	}
	secure := tls.Server(c.socket, c.watchCertificate(c.server.opts.TLS))
	if err := secure.HandshakeContext(c.ctx); err != nil {
		c.log.Warn("the TLS handshake failed", "error", err)
		return errGone
	}
	c.socket = secure
	return nil
}

// agreeOnProtocol decodes a startup message. It tells the client if we speak an
// older version than it asks for, and that we know none of the protocol's options.
func (c *conn) agreeOnProtocol(packet []byte) (*pgproto3.StartupMessage, error) {
	asked := binary.BigEndian.Uint32(packet)
	if major := asked >> 16; major != 3 {
		return nil, sqlerr.Unsupported.New("unsupported frontend protocol %d.%d: the gateway supports 3.0 to 3.2", major, asked&0xffff)
	}
	agreed := uint32(pgproto3.ProtocolVersion30) // no release of PostgreSQL had 3.1
	if asked >= pgproto3.ProtocolVersion32 {
		agreed = pgproto3.ProtocolVersion32
	}
	binary.BigEndian.PutUint32(packet, agreed)
	var startup pgproto3.StartupMessage
	if err := startup.Decode(packet); err != nil {
		return nil, violation("malformed startup message: %w", err)
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(startup.Parameters)) {
		if strings.HasPrefix(name, "_pq_.") {
			unknown = append(unknown, name)
			delete(startup.Parameters, name)
		}
	}
	if agreed != asked || unknown != nil {
		// Despite its name, the field holds the major version too.
		c.send(&pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: agreed, UnrecognizedOptions: unknown})
	}
	return &startup, nil
}

// loginError explains why a message of the login could not be read.
func loginError(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return sqlerr.Canceled.New("the login took too long")
	}
	if _, ours := errors.AsType[*sqlerr.Error](err); ours {
		return err
	}
	return errGone
}
