package settings

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestSet(t *testing.T) {
	for _, c := range []struct{ name, value, want, wantErr string }{
		{"DateStyle", "iso, dmy", "ISO, DMY", ""},
		{"datestyle", "German", "", "only ISO"},
		{"client_encoding", "'utf-8'", "UTF8", ""},
		{"client_encoding", "LATIN1", "", "PGCLIENTENCODING"},
		{"standard_conforming_strings", "off", "", "only on"},
		{"default_transaction_read_only", "true", "on", ""},
		{"default_transaction_isolation", "SERIALIZABLE", "repeatable read", ""},
		{"search_path", `"$user", public, latest`, `"$user", public, latest`, ""},
		{"statement_timeout", "soon", "", "not a duration"},
		{"statement_timeout", "99999999d", "", "not a duration"},
		{"timezone", "Mars/Olympus", "", "not known"},
		{"server_version", "16", "", "cannot be changed"},
		{"statement_timout", "1", "", `"statement_timeout"`},
		{"ConsumerGroupdId", "g", "", `"ConsumerGroupId"`},
		{"application_name", strings.Repeat("x", 5000), "", "at most"},
	} {
		v, err := Values{}.Set(Session, c.name, c.value)
		if c.wantErr != "" {
			if err == nil || !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("SET %s = %.20s: got %v, want an error with %q", c.name, c.value, err, c.wantErr)
			}
		} else if got, _ := v.Get(strings.ToLower(c.name)); err != nil || got != c.want {
			t.Errorf("SET %s = %s: got %q, %v", c.name, c.value, got, err)
		}
	}
}

// The names and offsets are those that PostgreSQL 15 gives.
func TestZones(t *testing.T) {
	for _, c := range []struct{ value, name, offset string }{
		{"utc", "UTC", "+00:00"},
		{"Asia/Kolkata", "Asia/Kolkata", "+05:30"},
		{"-8", "<-08>+08", "-08:00"},
		{"5.5", "<+05:30>-05:30", "+05:30"},
		{"GMT-02:00", "GMT-02:00", "+02:00"},
		{"utc+3", "UTC+3", "-03:00"},
		{"+02:00", "+02:00", "-02:00"},
	} {
		v, err := Values{}.Set(Session, TimeZone, c.value)
		if err != nil {
			t.Fatal(err)
		}
		zone, err := v.Zone()
		if err != nil {
			t.Fatal(err)
		}
		if offset := time.Unix(1e9, 0).In(zone).Format("-07:00"); zone.String() != c.name || offset != c.offset {
			t.Errorf("%s is %s at %s", c.value, zone, offset)
		}
	}
}

func TestScopes(t *testing.T) {
	v := For("alice")
	for scope, value := range []string{"1s", "2min", "300"} {
		v, _ = v.Set(Scope(scope), StatementTimeout, value)
	}
	reset, _ := v.Reset("all")
	got := []time.Duration{v.Duration(StatementTimeout), v.EndTransaction().Duration(StatementTimeout), reset.Duration(StatementTimeout)}
	if want := []time.Duration{300 * time.Millisecond, 2 * time.Minute, time.Second}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestParseOptions(t *testing.T) {
	got, err := ParseOptions(` -c ConsumerGroupId=a\ b -csearch_path=public  --statement-timeout=5s`)
	want := []Assignment{{"ConsumerGroupId", "a b"}, {"search_path", "public"}, {"statement_timeout", "5s"}}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"-c", "-x a=b", "a=b", `\`} {
		if _, err := ParseOptions(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
