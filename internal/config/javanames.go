package config

import (
	"errors"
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
var kafkaNames = merged(clientNames, loginNames, brokerTLSNames(), registryNames())

func merged(groups ...map[string]translation) map[string]translation {
	all := map[string]translation{}
	for _, group := range groups {
		maps.Copy(all, group)
	}
	return all
}

var clientNames = map[string]translation{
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
	"auto.register.schemas":    only("false", errUnused),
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

func noEffect(*javaClient, string) error { return errUnused }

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

const noClasses = "no Java classes can be loaded; remove the setting"

// unsupported are settings that would change what is read, written or trusted.
var unsupported = map[string]string{
	"interceptor.classes":      noClasses,
	"sasl.login.class":         noClasses,
	"security.providers":       noClasses,
	"ssl.engine.factory.class": noClasses,
	"config.providers":         noClasses,
	"partitioner.class":        "keys hash as in Java's default partitioner; set _partition in the INSERT to choose another",
	"group.instance.id":        "static membership is not supported, as the connections of a pool would fence each other",
	"ssl.cipher.suites":        "cipher suites cannot be chosen here; a program can do so in Config.TLS",
	"ssl.crl.location":         "revocation lists are not checked; a program can do so in Config.TLS",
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
	sasl.kerberos.min.time.before.relogin sasl.kerberos.ticket.renew.jitter sasl.kerberos.ticket.renew.window.factor
	sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.retry.backoff.max.ms sasl.login.retry.backoff.ms
	sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds
	sasl.login.refresh.window.factor sasl.login.refresh.window.jitter
	socket.connection.setup.timeout.max.ms socket.connection.setup.timeout.ms socket.keepalive.enable
	specific.avro.reader use.latest.version`)

func allKafkaNames() []string {
	all := slices.Concat(slices.Collect(maps.Keys(kafkaNames)), harmless, slices.Collect(maps.Keys(unsupported)))
	slices.Sort(all)
	return all
}
