package settings

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/sqlparse"
)

// Version is the PostgreSQL whose protocol and catalog we follow.
const Version = "15.0"

// The settings that change what the gateway does.
const (
	TimeZone         = "timezone"
	ReadOnly         = "transaction_read_only"
	Isolation        = "transaction_isolation"
	StatementTimeout = "statement_timeout"
	IdleTimeout      = "idle_in_transaction_session_timeout"
	User             = "session_authorization"
)

// setting is one of PostgreSQL's run-time parameters.
type setting struct {
	name, initial string
	reported      bool // the client is told of every change
	// check returns a new value in its usual spelling. Without it, the setting
	// cannot be changed.
	check func(value string) (string, error)
}

// A setting that would change how values are written or how SQL is read takes
// only the value that we implement. Ignoring it would give wrong answers.
var table = []setting{
	{"application_name", "", true, anything},
	{"client_encoding", "UTF8", true, encoding},
	{"DateStyle", "ISO, MDY", true, dateStyle},
	{DefaultOf(ReadOnly), "off", true, boolean},
	{"in_hot_standby", "off", true, nil},
	{"integer_datetimes", "on", true, nil},
	{"IntervalStyle", "postgres", true, only("postgres")},
	{"is_superuser", "off", true, nil},
	{"server_encoding", "UTF8", true, nil},
	{"server_version", Version, true, nil},
	{User, "", true, nil},
	{"standard_conforming_strings", "on", true, only("on", "true")},
	{"TimeZone", "UTC", true, zoneName},

	{ReadOnly, "", false, boolean},
	{StatementTimeout, "0", false, duration},
	{IdleTimeout, "0", false, duration},
	{"search_path", `"$user", public`, false, anything},
	{"bytea_output", "hex", false, only("hex")},
	{"role", "none", false, only("none")},
	{Isolation, "", false, isolation},
	{DefaultOf(Isolation), "read committed", false, isolation},
	{"server_version_num", "150000", false, nil},
	{"lc_collate", "C", false, nil},
	{"lc_ctype", "C", false, nil},
	{"max_identifier_length", "9999", false, nil},
	{"max_index_keys", "32", false, nil},
	{"block_size", "8192", false, nil},
	{"default_table_access_method", "heap", false, nil},

	// Clients send these out of habit, and they have nothing to act on here.
	{"extra_float_digits", "1", false, anything},
	{"client_min_messages", "notice", false, anything},
	{"default_tablespace", "", false, anything},
	{"enable_seqscan", "on", false, anything},
	{"escape_string_warning", "on", false, anything},
	{"geqo", "on", false, anything},
	{"jit", "off", false, anything},
	{"lc_messages", "C", false, anything},
	{"lc_monetary", "C", false, anything},
	{"lock_timeout", "0", false, anything},
	{"row_security", "on", false, anything},
	{"synchronous_commit", "on", false, anything},
	{"work_mem", "4MB", false, anything},
}

func lookup(name string) (setting, bool) {
	i := slices.IndexFunc(table, func(s setting) bool { return strings.EqualFold(s.name, name) })
	if i < 0 {
		return setting{}, false
	}
	return table[i], true
}

func anything(value string) (string, error) { return value, nil }

func only(spellings ...string) func(string) (string, error) {
	return func(value string) (string, error) {
		if !slices.Contains(spellings, strings.ToLower(value)) {
			return "", sqlerr.Unsupported.New("only %s is supported", spellings[0])
		}
		return spellings[0], nil
	}
}

func boolean(value string) (string, error) {
	v, err := batch.Parse(batch.Boolean, []byte(value))
	if v.Int != 0 {
		return "on", err
	}
	return "off", err
}

// isolation accepts every level, and shows the one that we give for it.
func isolation(level string) (string, error) {
	if sqlparse.IsRepeatable(strings.ToLower(level)) {
		return "repeatable read", nil
	}
	if _, err := only("read committed", "read uncommitted")(level); err != nil {
		return "", sqlerr.InvalidArgument.New("it is no isolation level").WithHint("use read committed or repeatable read")
	}
	return "read committed", nil
}

// OfTransaction reports a setting that lasts for one transaction, and has another for its default.
func OfTransaction(name string) bool { return name == ReadOnly || name == Isolation }

// DefaultOf names that other setting.
func DefaultOf(name string) string { return "default_" + name }

func encoding(value string) (string, error) {
	switch strings.ToUpper(strings.Trim(value, "'")) {
	case "UTF8", "UTF-8", "UNICODE":
		return "UTF8", nil
	case "SQL_ASCII": // asks for no conversion
		return "SQL_ASCII", nil
	}
	return "", sqlerr.Unsupported.New("only UTF8 is supported").WithHint("set PGCLIENTENCODING=UTF8 for the client")
}

func list(value string) []string {
	return strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(`, "`, r) })
}

func dateStyle(value string) (string, error) {
	order := "MDY"
	for _, word := range list(value) {
		switch word {
		case "iso":
		case "mdy", "dmy", "ymd":
			order = strings.ToUpper(word)
		default:
			return "", sqlerr.Unsupported.New("only ISO is supported")
		}
	}
	return "ISO, " + order, nil
}

func duration(value string) (string, error) {
	_, err := parseDuration(value)
	return value, err
}

var durationForm = regexp.MustCompile(`^\s*(\d+(?:\.\d*)?)\s*(us|ms|s|min|h|d|)\s*$`)

var units = map[string]time.Duration{
	"us": time.Microsecond, "ms": time.Millisecond, "s": time.Second, "min": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

func parseDuration(value string) (time.Duration, error) {
	if parts := durationForm.FindStringSubmatch(value); parts != nil {
		n, _ := strconv.ParseFloat(parts[1], 64)
		n *= float64(units[cmp.Or(parts[2], "ms")])
		if n <= math.MaxInt32*float64(time.Millisecond) {
			return time.Duration(n), nil
		}
	}
	return 0, sqlerr.InvalidArgument.New("it is not a duration of at most 24 days").
		WithHint("use milliseconds, or a unit as in '30s' or '5min'")
}

func zoneName(value string) (string, error) {
	zone, err := parseZone(value)
	if err != nil {
		return "", err
	}
	return zone.String(), nil
}

var posixZone = regexp.MustCompile(`^(?i:GMT|UTC|<[-+:\d]+>)?([-+]?)(\d\d?)(?::([0-5]\d))?$`)

// parseZone follows PostgreSQL: a plain number counts hours east of Greenwich,
// and an offset in any other form counts west, as in POSIX.
func parseZone(value string) (*time.Location, error) {
	const maxHours = 24
	if hours, err := strconv.ParseFloat(value, 64); err == nil && math.Abs(hours) < maxHours {
		return offsetZone(time.Duration(hours * float64(time.Hour))), nil
	}
	if parts := posixZone.FindStringSubmatch(value); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		west := hours*3600 + minutes*60
		if parts[1] == "-" {
			west = -west
		}
		if hours < maxHours {
			return time.FixedZone(strings.ToUpper(value), -west), nil
		}
	}
	return batch.LoadZone(value)
}

// offsetZone returns the zone that is so far east of Greenwich, to the minute,
// under PostgreSQL's name for it, such as <+02>-02.
func offsetZone(east time.Duration) *time.Location {
	east = east.Round(time.Minute)
	size := strings.TrimSuffix(time.Time{}.Add(east.Abs()).Format("15:04"), ":00")
	name := "<+" + size + ">-" + size
	if east < 0 {
		name = "<-" + size + ">+" + size
	}
	return time.FixedZone(name, int(east.Seconds()))
}
