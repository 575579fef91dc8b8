package login

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/kafkasql/kafkasql/internal/config"
)

// TLS returns a copy of given, which may be nil, with those of certs that it lacks.
func (p Peer) TLS(certs config.Certificates, given *tls.Config) (*tls.Config, error) {
	t := &tls.Config{MinVersion: tls.VersionTLS12}
	if given != nil {
		t = given.Clone()
	}
	if certs.ServerCert != "" && t.RootCAs == nil {
		t.RootCAs = x509.NewCertPool()
		if err := p.addAuthorities(t.RootCAs, certs); err != nil {
			return nil, err
		}
	}
	if certs.ClientCert != "" && t.Certificates == nil && t.GetClientCertificate == nil {
		var err error
		if t.Certificates, err = p.clientCertificates(certs); err != nil {
			return nil, err
		}
	}
	if certs.SkipHostnameCheck && given == nil {
		// crypto/tls checks the chain and the name together or not at all.
		t.InsecureSkipVerify = true
		t.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, t.RootCAs) }
	}
	return t, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		opts.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// systemRootsAnd is for the OAuth endpoint, which may be public or in-house.
func (p Peer) systemRootsAnd(certs config.Certificates) *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	if certs.ServerCert != "" {
		_ = p.addAuthorities(pool, certs) // TLS reports it
	}
	return pool
}
