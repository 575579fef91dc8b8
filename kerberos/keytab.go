package kerberos

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"

	"github.com/kafkasql/kafkasql/internal/login"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// aesTypes are the kinds of session key with which gokrb5 can finish a SASL exchange.
var aesTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// refusal is the KDC's last refusal of a keytab. It stands for a minute, because
// connections are retried within moments, and a few wrong keys can lock an account.
type refusal struct {
	keytab []byte
	until  time.Time
	err    error
}

// fromKeytab does what kinit -k does, into a cache in memory. gokrb5's own login
// would start a goroutine that renews with the old keys, and that races with Destroy.
func (m *mechanism) fromKeytab(data []byte) (*credentials.CCache, time.Time, error) {
	if bytes.Equal(data, m.refusal.keytab) && time.Now().Before(m.refusal.until) {
		return nil, time.Time{}, m.refusal.err
	}
	keys := keytab.New()
	// The library's errors quote the file, keys and all.
	if err := parseSafely(keys.Unmarshal, data); err != nil || len(keys.Entries) == 0 {
		problem := sqlerr.File.New("KerberosKeytabFile %s is not a keytab, or has no keys", m.path).WithHint("check it with klist -k")
		return nil, time.Time{}, m.unusable(problem)
	}
	principal, err := m.choose(principalsOf(keys))
	if err != nil {
		return nil, time.Time{}, err
	}
	keys, keyTypes := newestKeys(keys, principal)
	conf := m.conf.forLibrary()
	conf.LibDefaults.DefaultTktEnctypeIDs = preferring(keyTypes)

	at := strings.LastIndexByte(principal, '@')
	// Active Directory does not answer the negotiation of FAST.
	kinit := client.NewWithKeytab(principal[:at], principal[at+1:], keys, conf, client.DisablePAFXFAST(true))
	realm, name := kinit.Credentials.Realm(), kinit.Credentials.CName()
	request, err := messages.NewASReqForTGT(realm, conf, name)
	if err != nil {
		return nil, time.Time{}, m.explain(err, principal, "")
	}
	reply, err := kinit.ASExchange(realm, request, 0)
	if err != nil {
		failure := m.explain(err, principal, "")
		if !failure.MayPass {
			m.refusal = refusal{data, time.Now().Add(time.Minute), failure}
		}
		return nil, time.Time{}, failure
	}
	granted := reply.DecryptedEncPart
	ticket := &credentials.Credential{Key: granted.Key, AuthTime: granted.AuthTime, StartTime: granted.StartTime, EndTime: granted.EndTime}
	ticket.Server.PrincipalName = reply.Ticket.SName
	if ticket.Ticket, err = reply.Ticket.Marshal(); err != nil {
		return nil, time.Time{}, m.explain(err, principal, "")
	}
	cache := &credentials.CCache{Credentials: []*credentials.Credential{ticket}}
	cache.DefaultPrincipal.Realm, cache.DefaultPrincipal.PrincipalName = realm, name
	return cache, login.RenewalTime(granted.EndTime), nil
}

func principalsOf(keys *keytab.Keytab) []string {
	var principals []string
	for _, entry := range keys.Entries {
		principals = append(principals, entry.Principal.String())
	}
	slices.Sort(principals)
	return slices.Compact(principals)
}

// newestKeys returns the principal's keys of the highest version, and their types.
// The library would go by their times, which two versions can share.
func newestKeys(all *keytab.Keytab, principal string) (newest *keytab.Keytab, keyTypes []int32) {
	newest = keytab.New()
	var version uint32
	for _, entry := range all.Entries {
		if entry.Principal.String() == principal {
			version = max(version, entry.KVNO)
		}
	}
	for _, entry := range all.Entries {
		if entry.Principal.String() == principal && entry.KVNO == version {
			newest.Entries, keyTypes = append(newest.Entries, entry), append(keyTypes, entry.Key.KeyType)
		}
	}
	return newest, keyTypes
}

// preferring lists the key types to ask for, with those of the keytab first: the KDC
// answers in the first that it has. RC4 is for a keytab that has nothing better.
func preferring(have []int32) []int32 {
	var first, rest []int32
	for _, keyType := range aesTypes {
		if slices.Contains(have, keyType) {
			first = append(first, keyType)
		} else {
			rest = append(rest, keyType)
		}
	}
	if first == nil && slices.Contains(have, etypeID.RC4_HMAC) {
		first = []int32{etypeID.RC4_HMAC}
	}
	return append(first, rest...)
}
