package config

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/schema"
)

// field ties a property to its place in Config. An error of set continues a
// sentence that starts with the property's name, and never repeats the value.
type field struct {
	kind    string
	choices []string
	set     func(c *Config, value string) error
	get     func(c *Config) string
}

const textKind = "text"

func typed[T any](kind string, at func(*Config) *T, parse func(string) (T, error), format func(T) string) field {
	return field{
		kind: kind,
		set: func(c *Config, value string) error {
			v, err := parse(value)
			if err == nil {
				*at(c) = v
			}
			return err
		},
		get: func(c *Config) string { return format(*at(c)) },
	}
}

func text(at func(*Config) *string, check func(string) error) field {
	return typed(textKind, at, func(s string) (string, error) {
		if check == nil {
			return s, nil
		}
		return s, check(s)
	}, func(s string) string { return s })
}

// short keeps a name, with what we add to it, within the protocol's 16-bit lengths.
func short(s string) error {
	if len(s) > 255 {
		return errors.New("must be at most 255 bytes long")
	}
	return nil
}

func declaresColumns(s string) error {
	_, err := schema.ParseColumns(s)
	return err
}

func notEmpty(s string) error {
	if s == "" {
		return errors.New("must be a name")
	}
	return nil
}

func pattern(s string) error {
	if _, err := regexp.Compile(s); err != nil {
		return errors.New("must be a regular expression, such as orders|payments-.*")
	}
	return nil
}

func trusted(s string) error {
	if s == "*" {
		return errors.New("must be the certificate to trust, as verification cannot be turned off")
	}
	return nil
}

func boolean(at func(*Config) *bool) field {
	return typed("boolean", at, func(s string) (bool, error) {
		switch strings.ToLower(s) {
		case "true", "t", "yes", "on", "1":
			return true, nil
		case "false", "f", "no", "off", "0":
			return false, nil
		}
		return false, errors.New("must be true or false")
	}, strconv.FormatBool)
}

func count[T int | int64](at func(*Config) *T) field {
	return typed("integer", at, func(s string) (T, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil || n < 0 || int64(T(n)) != n {
			return 0, errors.New("must be a whole number, 0 or more")
		}
		return T(n), nil
	}, func(n T) string { return strconv.FormatInt(int64(n), 10) })
}

// synonyms are other spellings of choices, as fold leaves them.
var synonyms = map[string]string{"scramsha256": "scram", "oauthbearer": "oauth", "kafkaoauthclient": "oauth", "gssapi": "kerberos", "-1": "all"}

// fold lets read_committed and "Read Committed" match ReadCommitted.
func fold(s string) string {
	if !strings.HasPrefix(s, "-") {
		s = strings.ToLower(separators.Replace(s))
	}
	if usual, ok := synonyms[s]; ok {
		return usual
	}
	return s
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// oneOf maps each name to the value at the same index.
func oneOf[T comparable](at func(*Config) *T, names []string, values []T) field {
	f := typed("choice", at, func(s string) (T, error) {
		s = fold(s)
		i := slices.IndexFunc(names, func(name string) bool { return fold(name) == s })
		if i < 0 {
			last := len(names) - 1
			return values[0], fmt.Errorf("must be %s or %s", strings.Join(names[:last], ", "), names[last])
		}
		return values[i], nil
	}, func(v T) string { return names[max(0, slices.Index(values, v))] })
	f.choices = names
	return f
}

func choice(at func(*Config) *string, names ...string) field { return oneOf(at, names, names) }

func either(at func(*Config) *bool, off, on string) field {
	return oneOf(at, []string{off, on}, []bool{false, true})
}

func acks() field {
	return oneOf(func(c *Config) *int { return &c.Acks }, []string{"All", "1", "0"}, []int{-1, 1, 0})
}

func character(at func(*Config) *rune) field {
	return typed(textKind, at, func(s string) (rune, error) {
		if s == `\t` || strings.EqualFold(s, "tab") {
			return '\t', nil
		}
		if s == "" {
			return 0, nil
		}
		r, n := utf8.DecodeRuneInString(s)
		if n != len(s) || r == utf8.RuneError || r == '\r' || r == '\n' || r == 0 {
			return 0, errors.New("must be one character other than a line break, or tab")
		}
		return r, nil
	}, func(r rune) string {
		switch r {
		case 0:
			return ""
		case '\t':
			return "tab"
		}
		return string(r)
	})
}

// longest keeps sums of durations and times from overflowing.
const longest = 10 * 365 * 24 * time.Hour

var (
	plainNumber = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
	clockTime   = regexp.MustCompile(`^(\d+):(\d\d):(\d\d(?:\.\d+)?)$`) // an interval parameter as text
)

func parseDuration(s string) (time.Duration, error) {
	if plainNumber.MatchString(s) {
		s += "s"
	}
	d, err := time.ParseDuration(clockTime.ReplaceAllString(s, "${1}h${2}m${3}s"))
	if err != nil || d < 0 || d > longest {
		return 0, errors.New("must be seconds (30, 0.5) or a duration (500ms, 2m), from 0 to ten years")
	}
	return d, nil
}

func formatDuration(d time.Duration) string {
	if d == Forever {
		return "forever"
	}
	if d%time.Millisecond != 0 {
		return d.String()
	}
	return strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64)
}

func duration(at func(*Config) *time.Duration, least time.Duration) field {
	return typed("duration", at, func(s string) (time.Duration, error) {
		d, err := parseDuration(s)
		if err == nil && d < least {
			err = fmt.Errorf("must be at least %v", least)
		}
		return d, err
	}, formatDuration)
}

func readDuration() field {
	return typed("duration", func(c *Config) *time.Duration { return &c.ReadDuration }, func(s string) (time.Duration, error) {
		if strings.EqualFold(s, "forever") {
			return Forever, nil
		}
		d, err := parseDuration(s)
		if err != nil {
			err = fmt.Errorf("%w, or forever", err)
		}
		return d, err
	}, formatDuration)
}

// units has every suffix ahead of those that it ends with.
var units = []struct {
	suffix string
	bytes  int64
}{
	{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}, {"KiB", 1 << 10},
	{"TB", 1e12}, {"GB", 1e9}, {"MB", 1e6}, {"KB", 1e3},
	{"T", 1 << 40}, {"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"B", 1},
}

func parseSize(s string) (int64, error) {
	unit := int64(1)
	for _, u := range units {
		if cut := len(s) - len(u.suffix); cut > 0 && strings.EqualFold(s[cut:], u.suffix) {
			s, unit = strings.TrimSpace(s[:cut]), u.bytes
			break
		}
	}
	f, _ := strconv.ParseFloat(s, 64)
	if bytes := math.Floor(f * float64(unit)); plainNumber.MatchString(s) && bytes >= 1 && bytes <= 1<<52 {
		return int64(bytes), nil
	}
	return 0, errors.New("must be a size above 0, such as 1048576, 64MiB or 1GB")
}

func formatSize(n int64) string {
	for _, u := range units {
		if n%u.bytes == 0 && u.bytes > 1 && n > 0 {
			return strconv.FormatInt(n/u.bytes, 10) + u.suffix
		}
	}
	return strconv.FormatInt(n, 10)
}

func size(at func(*Config) *int64) field { return typed("size", at, parseSize, formatSize) }

func sizeOrZero(at func(*Config) *int64) field {
	return typed("size", at, func(s string) (int64, error) {
		// Zero may have any unit.
		if unit, isZero := strings.CutPrefix(s, "0"); isZero && !strings.ContainsAny(unit, "0123456789") {
			_, err := parseSize("1" + unit)
			return 0, err
		}
		n, err := parseSize(s)
		if err != nil {
			err = errors.New("must be 0 or a size, such as 1048576, 64MiB or 1GB")
		}
		return n, err
	}, formatSize)
}
