package login

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

func isJKS(data []byte) bool { return bytes.HasPrefix(data, []byte{0xFE, 0xED, 0xFE, 0xED}) }

// jksPassword gives the library one byte for each of Java's characters, which is all
// that it takes. A password beyond Latin-1 comes out empty, and so is wrong.
func jksPassword(password string) []byte {
	latin1, _ := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	return latin1
}

// openJKS opens a store without its password too, as Java does. That password only
// keys a checksum at the file's end, and the library has read every entry by then.
func openJKS(data []byte, password string) (keystore.KeyStore, error) {
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	err := store.Load(bytes.NewReader(data), jksPassword(password))
	switch {
	case err == nil || err.Error() != "got invalid digest":
		return store, err
	case password != "":
		return store, errStorePassword
	}
	return store, nil
}

// jksAuthorities returns the trusted certificates and, as Java does, that of each key.
func jksAuthorities(data []byte, password string) ([]*x509.Certificate, error) {
	store, err := openJKS(data, password)
	if err != nil {
		return nil, err
	}
	var authorities []*x509.Certificate
	for _, alias := range store.Aliases() {
		entry, _ := store.GetTrustedCertificateEntry(alias)
		if chain, _ := store.GetPrivateKeyEntryCertificateChain(alias); len(chain) > 0 {
			entry.Certificate = chain[0]
		}
		// One that Go cannot parse is passed over, as in a PEM bundle.
		if authority, err := x509.ParseCertificate(entry.Certificate.Content); err == nil {
			authorities = append(authorities, authority)
		}
	}
	return authorities, nil
}

func jksKeys(data []byte, storePassword, keyPassword string) ([]tls.Certificate, error) {
	store, err := openJKS(data, storePassword)
	if err != nil {
		return nil, err
	}
	var found []tls.Certificate
	for _, alias := range store.Aliases() {
		if !store.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := store.GetPrivateKeyEntry(alias, jksPassword(cmp.Or(keyPassword, storePassword)))
		if err != nil && keyPassword+storePassword == "" {
			return nil, errStorePassword
		} else if err != nil {
			return nil, errKeyPassword
		}
		var certificate tls.Certificate
		if certificate.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey); err != nil {
			return nil, err
		}
		for _, link := range entry.CertificateChain {
			certificate.Certificate = append(certificate.Certificate, link.Content)
		}
		found = append(found, certificate)
	}
	if found == nil {
		return nil, errNoKey
	}
	return found, nil
}
