package foreign

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	for message, want := range map[string]string{
		"\x03\x05\xb7\xb4\xa7\xf0\x9c\x96\x4e\x4a\xa6\x87\xfb\x5d\xe9\xef\x0c\x63x": "Glue",
		":)\n\x01\xfa\x81id\xc2\xfb":                               "Smile",
		"\xd9\xd9\xf7\xa1\x61a\x01":                                "CBOR",
		"\x80\x04\x95\x05\x00\x00\x00\x00\x00\x00\x00]\x94K\x01a.": "pickle",
		"\x0c\x00\x00\x00\x10a\x00\x01\x00\x00\x00\x00":            "BSON",
		"\x81\xa1a\x01": "MessagePack",
		"\x93\xcd\x01\x00\xa3tea\xcb\x3f\xf0\x00\x00\x00\x00\x00\x00":                                "MessagePack",
		"\xde\x00\x02\xa1t\xd6\xff\x00\x00\x00\x01\xd9\x01b\xdc\x00\x02\xc4\x01\x00\xc7\x01\x05\x00": "MessagePack",

		":)\nhello":                             "",
		"\x81\xa1a\x01\x01":                     "",
		"\x82\xa1a\x01":                         "",
		"\x92\x01\x02":                          "",
		"\xdf\xff\xff\xff\xff":                  "",
		"\x03\x00" + strings.Repeat("\x00", 20): "",
	} {
		if got := Name([]byte(message)); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q is named %q, want %q", message, got, want)
		}
	}
}

func TestRandomBytesHaveNoName(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	const tries = 100_000
	for _, size := range []int{1, 4, 8, 16, 20, 32, 100} {
		message, named := make([]byte, size), 0
		for range tries {
			_, _ = random.Read(message)
			if Name(message) != "" {
				named++
			}
		}
		if named > tries/10_000 {
			t.Errorf("%d of %d messages of %d bytes have a name", named, tries, size)
		}
	}
}
