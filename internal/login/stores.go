package login

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const pemStart = "-----BEGIN "

var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)([A-Za-z0-9+/=\s]*)(-----END [A-Z0-9 ]+-----)`)

// What can be wrong with a store.
var (
	errStorePassword = errors.New("wrong password of the store")
	errKeyPassword   = errors.New("wrong password of the key")
	errNoKey         = errors.New("no private key")
)

// readStore returns the PEM text or the store that a property holds or names.
func readStore(property, value string) ([]byte, error) {
	if strings.Contains(value, pemStart) {
		// In a properties file or a DSN, PEM text has often lost its line breaks.
		return []byte(pemBlock.ReplaceAllString(strings.ReplaceAll(value, `\n`, "\n"), "\n$1\n$2\n$3\n")), nil
	}
	return config.ReadFile(property, value)
}

func isPEM(data []byte) bool { return bytes.Contains(data, []byte(pemStart)) }

// unreadable explains why a property's store, a truststore or a keystore, gave nothing.
func (p Peer) unreadable(property, store string, err error) error {
	const where = " in the ConfigFile or in ConsumerProperties"
	switch {
	case errors.Is(err, errStorePassword), errors.Is(err, pkcs12.ErrIncorrectPassword):
		return sqlerr.File.New("the password of the store in %s is wrong or missing", property).WithHint("set %s%s.password"+where, p.kafkaPrefix, store)
	case errors.Is(err, errKeyPassword):
		return sqlerr.File.New("the private key of %s is encrypted, and its password is wrong or missing", property).WithHint("set %skey.password"+where, p.kafkaPrefix)
	case errors.Is(err, errNoKey):
		return sqlerr.File.New("the store in %s holds no private key", property).WithHint("give the key store, not the trust store")
	}
	return sqlerr.File.New("%s holds no certificate in PEM, PKCS #12 or JKS form", property).WithHint("check the file")
}

func (p Peer) addAuthorities(pool *x509.CertPool, certs config.Certificates) error {
	property := p.tlsPrefix + "ServerCert"
	data, err := readStore(property, certs.ServerCert)
	if err != nil || pool.AppendCertsFromPEM(data) {
		return err
	}
	authorities, err := x509.ParseCertificates(data)
	if isJKS(data) {
		authorities, err = jksAuthorities(data, certs.TrustStorePassword)
	} else if err != nil {
		authorities, err = pkcs12Authorities(data, certs.TrustStorePassword)
	}
	if len(authorities) == 0 {
		return p.unreadable(property, "truststore", err)
	}
	for _, authority := range authorities {
		pool.AddCert(authority)
	}
	return nil
}

// pkcs12Authorities also takes a key store, which Java lets serve as both.
func pkcs12Authorities(data []byte, password string) ([]*x509.Certificate, error) {
	if _, leaf, rest, err := pkcs12.DecodeChain(data, password); err == nil {
		return append(rest, leaf), nil
	}
	return pkcs12.DecodeTrustStore(data, password)
}

// clientCertificates returns several only for a JKS store with several keys.
// Each handshake then takes the first whose issuer the server accepts.
func (p Peer) clientCertificates(certs config.Certificates) ([]tls.Certificate, error) {
	property := p.tlsPrefix + "ClientCert"
	data, err := readStore(property, certs.ClientCert)
	if err != nil {
		return nil, err
	}
	var found []tls.Certificate
	switch {
	case isPEM(data):
		return p.pemKey(data, certs)
	case isJKS(data):
		found, err = jksKeys(data, certs.KeyStorePassword, certs.KeyPassword)
	default:
		found, err = pkcs12Key(data, certs.KeyStorePassword)
	}
	if err != nil {
		return nil, p.unreadable(property, "keystore", err)
	}
	return found, nil
}

func pkcs12Key(data []byte, password string) ([]tls.Certificate, error) {
	key, leaf, rest, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		if _, notTrustStore := pkcs12.DecodeTrustStore(data, password); notTrustStore == nil {
			return nil, errNoKey
		}
		return nil, err
	}
	// The library takes the store's first certificate for the key's, but keytool may put an authority there.
	certificate := tls.Certificate{PrivateKey: key}
	for _, c := range append([]*x509.Certificate{leaf}, rest...) {
		if certificate.Leaf == nil && isKeyOf(c, key) {
			certificate.Leaf, certificate.Certificate = c, slices.Insert(certificate.Certificate, 0, c.Raw)
		} else {
			certificate.Certificate = append(certificate.Certificate, c.Raw)
		}
	}
	return []tls.Certificate{certificate}, nil
}

func isKeyOf(certificate *x509.Certificate, key any) bool {
	private, isSigner := key.(crypto.Signer)
	public, isComparable := certificate.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	return isSigner && isComparable && public.Equal(private.Public())
}

func (p Peer) pemKey(chain []byte, certs config.Certificates) (_ []tls.Certificate, err error) {
	key := chain
	if certs.ClientKey != "" {
		if key, err = readStore(p.tlsPrefix+"ClientKey", certs.ClientKey); err != nil {
			return nil, err
		}
	}
	if key, err = decryptKey(key, certs.KeyPassword); err != nil {
		return nil, p.unreadable(p.tlsPrefix+"ClientCert", "keystore", err)
	}
	certificate, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, sqlerr.File.New("%[1]sClientCert and %[1]sClientKey are not a certificate and its key: %[2]w", p.tlsPrefix, err).WithHint("give both in PEM")
	}
	return []tls.Certificate{certificate}, nil
}

// decryptKey returns text as it is unless it holds an encrypted PKCS #8 key.
func decryptKey(text []byte, password string) ([]byte, error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err == nil {
			block.Bytes, err = x509.MarshalPKCS8PrivateKey(key)
		}
		if err != nil {
			return nil, errKeyPassword
		}
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: block.Bytes}), nil
	}
	return text, nil
}
