// Package kerberos adds AuthScheme=Kerberos, which Kafka calls GSSAPI, to the
// kafkasql driver. It is pure Go. Import it for that effect:
//
//	import _ "github.com/kafkasql/kafkasql/kerberos"
//
// Then log in with the ticket that kinit got, or with a keytab:
//
//	BootstrapServers=kafka1.corp.example;AuthScheme=Kerberos
//	BootstrapServers=kafka1.corp.example;KerberosKeytabFile=reports.keytab;User=reports@CORP.EXAMPLE
//
// A broker's principal is KerberosServiceName/HOST, where the name defaults to
// kafka and HOST is as written in BootstrapServers or advertised by the cluster.
// Aliases are not resolved. Kerberos encrypts no messages: for that, add UseSSL=true.
//
// # Who logs in
//
// User is the principal, in the default realm unless it names one. It is needed
// only for a keytab with several principals. A keytab or ticket cache that lacks
// it is an error. Without User, a sql.DB keeps the principal that it first had.
//
// The ticket cache is KerberosTicketCache, or else KRB5CCNAME, default_ccache_name
// in krb5.conf, or /tmp/krb5cc_UID. It must be a file. Where the system keeps
// tickets in KEYRING:, KCM: or API:, as Red Hat and macOS do, make one:
//
//	export KRB5CCNAME=FILE:/tmp/krb5cc_$(id -u)
//	kinit
//
// # Programs that run for long
//
// With a keytab, new tickets are fetched as they are needed. A ticket cache is never
// written: keep it fresh with kinit or k5start. Every new connection reads the
// keytab or the cache again, so either may be replaced while the program runs.
//
// # krb5.conf
//
// The file is KerberosConfigFile, or else KRB5_CONFIG or /etc/krb5.conf. It is read
// when the sql.DB is opened, with its include and includedir lines. Only these
// settings count: default_realm, default_ccache_name, dns_lookup_kdc,
// udp_preference_limit, each realm's kdc, and [domain_realm].
//
// The brokers' principals need AES keys. Passwords, smart cards, KDC proxies and
// [capaths] are not supported.
package kerberos
