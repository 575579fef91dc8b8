package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// errUnused marks a setting that is accepted with a notice.
var errUnused = errors.New("the setting has no effect")

type translation func(j *javaClient, value string) error

// kafkaNames are the settings of Kafka's clients that we honour or must check.
var kafkaNames = map[string]translation{
	"bootstrap.servers":       as("BootstrapServers"),
	"client.id":               as("ClientId"),
	"request.timeout.ms":      asMillis("Timeout"),
	"group.id":                as("ConsumerGroupId"),
	"auto.offset.reset":       as("OffsetResetStrategy"),
	"enable.auto.commit":      as("AutoCommit"),
	"auto.commit.interval.ms": asMillis("AutoCommitInterval"),
	"isolation.level":         as("IsolationLevel"),
	"session.timeout.ms":      millis(func(c *Config) *time.Duration { return &c.SessionTimeout }),
	"heartbeat.interval.ms":   millis(func(c *Config) *time.Duration { return &c.HeartbeatInterval }),
	"max.poll.interval.ms":    millis(func(c *Config) *time.Duration { return &c.RebalanceTimeout }),

	"share.acknowledgement.mode": as("AcknowledgementMode"),

	"acks":                   as("Acks"),
	"compression.type":       as("CompressionType"),
	"delivery.timeout.ms":    asMillis("DeliveryTimeout"),
	"transactional.id":       as("TransactionalId"),
	"transaction.timeout.ms": asMillis("TransactionTimeout"),
	"max.request.size": func(j *javaClient, value string) (err error) {
		if j.c.MaxRequestBytes, err = strconv.ParseInt(value, 10, 32); err != nil || j.c.MaxRequestBytes < 1024 || j.c.MaxRequestBytes > 1e9 {
			return errors.New("it must be from 1024 to 1000000000 bytes")
		}
		return nil
	},
	"enable.idempotence": func(j *javaClient, value string) error {
		if acks := fold(j.values["acks"]); strings.EqualFold(value, "true") && (acks == "0" || acks == "1" || j.named != nil && j.named.Acks != -1) {
			return errors.New("idempotence needs Acks=All")
		}
		return only("true", errUnused)(j, value)
	},
	"partitioner.ignore.keys":  only("false", errors.New("keys always choose the partition, unless an INSERT sets _partition")),
	"allow.auto.create.topics": only("false", errUnused),

	"security.protocol": func(j *javaClient, value string) error {
		if !slices.Contains([]string{"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, strings.ToUpper(value)) {
			return errors.New("it must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
		}
		j.c.needsLogin = !j.without("SASL")
		return j.set("UseSSL", strconv.FormatBool(!j.without("SSL")))
	},
	"sasl.mechanism":   under("SASL", mechanism),
	"sasl.mechanisms":  under("SASL", mechanism),
	"sasl.jaas.config": under("SASL", (*javaClient).jaas),
	"sasl.username":    under("SASL", as("User")),
	"sasl.password":    under("SASL", as("Password")),

	"sasl.oauthbearer.token.endpoint.url":               under("SASL", as("OAuthAccessTokenURL")),
	"sasl.oauthbearer.client.credentials.client.id":     under("SASL", as("OAuthClientId")),
	"sasl.oauthbearer.client.credentials.client.secret": under("SASL", as("OAuthClientSecret")),
	"sasl.oauthbearer.client.id":                        under("SASL", as("OAuthClientId")),
	"sasl.oauthbearer.client.secret":                    under("SASL", as("OAuthClientSecret")),
	"sasl.oauthbearer.scope":                            under("SASL", as("Scope")),
	"sasl.oauthbearer.method":                           only("oidc", errors.New("only oidc is supported")),
	"sasl.login.callback.handler.class": func(_ *javaClient, value string) error {
		if strings.HasSuffix(value, ".OAuthBearerLoginCallbackHandler") || strings.HasSuffix(value, ".JaasClientOauthLoginCallbackHandler") {
			return nil
		}
		return errors.New(noClasses)
	},

	"ssl.truststore.location":        under("SSL", as("SSLServerCert")),
	"ssl.truststore.certificates":    under("SSL", as("SSLServerCert")),
	"ssl.ca.location":                under("SSL", as("SSLServerCert")),
	"ssl.keystore.location":          under("SSL", as("SSLClientCert")),
	"ssl.keystore.certificate.chain": under("SSL", as("SSLClientCert")),
	"ssl.certificate.location":       under("SSL", as("SSLClientCert")),
	"ssl.keystore.key":               under("SSL", as("SSLClientKey")),
	"ssl.key.location":               under("SSL", as("SSLClientKey")),
	"ssl.truststore.password":        into(func(c *Config) *string { return &c.TrustStorePassword }),
	"ssl.keystore.password":          into(func(c *Config) *string { return &c.KeyStorePassword }),
	"ssl.key.password":               into(func(c *Config) *string { return &c.KeyPassword }),
	"ssl.truststore.type":            storeType,
	"ssl.keystore.type":              storeType,
	"ssl.protocol":                   tlsVersions,
	"ssl.enabled.protocols":          tlsVersions,
	"ssl.endpoint.identification.algorithm": func(j *javaClient, value string) error {
		j.c.SkipHostnameCheck = value == "" || strings.EqualFold(value, "none")
		if j.c.SkipHostnameCheck {
			j.c.notices = append(j.c.notices, j.source+" turns off the check that a broker's certificate is for its host name")
			return nil
		}
		return only("https", errors.New("it must be https, or empty"))(j, value)
	},
	"enable.ssl.certificate.verification": only("true", errors.New("verification cannot be turned off: give the certificate to trust in SSLServerCert")),

	"schema.registry.url": func(j *javaClient, value string) error {
		if strings.Contains(value, "{{") { // a template's placeholder, left in when there is no registry
			return errUnused
		}
		return j.set("RegistryUrl", strings.Trim(value, spaces+","))
	},
	"basic.auth.user.info":                    registryLogin,
	"schema.registry.basic.auth.user.info":    registryLogin,
	"basic.auth.credentials.source":           registryLoginSource,
	"bearer.auth.token":                       as("RegistryToken"),
	"bearer.auth.credentials.source":          only("STATIC_TOKEN", errors.New("only STATIC_TOKEN is supported")),
	"schema.registry.ssl.truststore.location": as("RegistryServerCert"),
	"auto.register.schemas":                   only("false", errUnused),
}

func as(property string) translation {
	return func(j *javaClient, value string) error { return j.set(property, value) }
}

func into(at func(*Config) *string) translation {
	return func(j *javaClient, value string) error {
		*at(j.c) = value
		return nil
	}
}

func parseMillis(value string) (time.Duration, error) {
	n, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, errors.New("it must be a number of milliseconds")
	}
	return time.Duration(n) * time.Millisecond, nil
}

func asMillis(property string) translation {
	return func(j *javaClient, value string) error {
		d, err := parseMillis(value)
		if err != nil {
			return err
		}
		return j.set(property, d.String())
	}
}

func millis(at func(*Config) *time.Duration) translation {
	return func(j *javaClient, value string) (err error) {
		*at(j.c), err = parseMillis(value)
		return err
	}
}

// only accepts the value that describes what we do anyway.
func only(want string, otherwise error) translation {
	return func(_ *javaClient, value string) error {
		if strings.EqualFold(value, want) {
			return nil
		}
		return otherwise
	}
}

func under(layer string, apply translation) translation {
	return func(j *javaClient, value string) error {
		if j.without(layer) {
			return errUnused
		}
		return apply(j, value)
	}
}

func mechanism(j *javaClient, value string) error {
	if !slices.Contains([]string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"}, strings.ToUpper(value)) {
		return fmt.Errorf("%.40q is not one of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER; a program can pass any other in Config.SASL", value)
	}
	return j.set("AuthScheme", value)
}

// storeType has nothing to set, as a store is recognised by its contents.
func storeType(_ *javaClient, value string) error {
	if !slices.Contains([]string{"PEM", "PKCS12", "JKS"}, strings.ToUpper(value)) {
		return errors.New("it must be PEM, PKCS12 or JKS")
	}
	return nil
}

// tlsVersions accepts what allows both TLS 1.2 and 1.3, the versions we speak.
func tlsVersions(j *javaClient, _ string) error {
	if enabled := j.values["ssl.enabled.protocols"]; enabled != "" && !strings.Contains(enabled, "TLSv1.2") {
		return errors.New("TLS 1.2 cannot be ruled out here; a program can do so in Config.TLS")
	}
	return errUnused
}

func registryLogin(j *javaClient, value string) error {
	if strings.Contains(value, "{{") {
		return errUnused
	}
	user, password, ok := strings.Cut(value, ":")
	if !ok {
		return errors.New("it must be user:password")
	}
	if err := j.set("RegistryUser", user); err != nil {
		return err
	}
	return j.set("RegistryPassword", password)
}

func registryLoginSource(_ *javaClient, value string) error {
	if value != "USER_INFO" && value != "URL" {
		return errors.New("it must be USER_INFO or URL")
	}
	return nil
}

const noClasses = "no Java classes can be loaded; remove the setting"

// unsupported are settings that would change what is read, written or trusted.
var unsupported = map[string]string{
	"interceptor.classes":                noClasses,
	"sasl.client.callback.handler.class": noClasses,
	"sasl.login.class":                   noClasses,
	"security.providers":                 noClasses,
	"ssl.engine.factory.class":           noClasses,
	"config.providers":                   noClasses,
	"partitioner.class":                  "keys hash as in Java's default partitioner; set _partition in the INSERT to choose another",
	"group.instance.id":                  "static membership is not supported, as the connections of a pool would fence each other",
	"ssl.cipher.suites":                  "cipher suites cannot be chosen here; a program can do so in Config.TLS",
	"ssl.crl.location":                   "revocation lists are not checked; a program can do so in Config.TLS",
	"sasl.kerberos.service.name":         "Kerberos is not built in; a program can pass it in Config.SASL",
}

// harmless are settings that tune a client without changing any result.
var harmless = strings.Fields(`
	batch.size buffer.memory check.crcs client.dns.lookup client.rack
	compression.gzip.level compression.lz4.level compression.zstd.level
	connections.max.idle.ms default.api.timeout.ms enable.metrics.push exclude.internal.topics
	fetch.max.bytes fetch.max.wait.ms fetch.min.bytes group.protocol group.remote.assignor
	key.deserializer key.serializer value.deserializer value.serializer
	linger.ms max.block.ms max.in.flight.requests.per.connection max.partition.fetch.bytes max.poll.records
	metadata.max.age.ms metadata.max.idle.ms metadata.recovery.rebootstrap.trigger.ms metadata.recovery.strategy
	metric.reporters metrics.num.samples metrics.recording.level metrics.sample.window.ms
	partition.assignment.strategy partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms
	receive.buffer.bytes send.buffer.bytes reconnect.backoff.max.ms reconnect.backoff.ms
	retries retry.backoff.max.ms retry.backoff.ms share.acquire.mode
	sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms
	sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds
	sasl.login.refresh.window.factor sasl.login.refresh.window.jitter
	socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms socket.keepalive.enable
	ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation
	schema.registry.ssl.truststore.type specific.avro.reader use.latest.version`)

func allKafkaNames() []string {
	all := slices.Concat(slices.Collect(maps.Keys(kafkaNames)), harmless, slices.Collect(maps.Keys(unsupported)))
	slices.Sort(all)
	return all
}
