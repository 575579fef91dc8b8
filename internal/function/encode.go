package function

import (
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var encodeTable = []row{
	{"md5(text) text", md5Hex},
	{"md5(bytea) text", md5Hex},
	{"sha256(bytea) bytea", sha256Sum},
	{"'sample rank'(double, any?...) double nulls", sampleRank},
	{"to_hex(bigint) text", func(c *Call, a []value) (value, error) {
		return c.keep(batch.Text, strconv.AppendUint(c.buf[:0], uint64(a[0].Int), 16))
	}},
	{"encode(bytea, text) text", growing(4, encode)},
	{"decode(text, text) bytea", growing(2, decode)},
	{"convert_from(bytea, text) text", recode(batch.Text)},
	{"convert_to(text, text) bytea", recode(batch.Bytea)},
	{"gen_random_uuid() uuid volatile", func(*Call, []value) (value, error) { return batch.FromGo(uuid.New()) }},
}

func md5Hex(c *Call, a []value) (value, error) {
	sum := md5.Sum(a[0].Bytes)
	return c.keep(batch.Text, hex.AppendEncode(c.buf[:0], sum[:]))
}

func sha256Sum(c *Call, a []value) (value, error) {
	sum := sha256.Sum256(a[0].Bytes)
	return c.keep(batch.Bytea, append(c.buf[:0], sum[:]...))
}

// sampleRank spreads values evenly over [0, 1), in the same way in every process.
func sampleRank(c *Call, a []value) (value, error) {
	hash := fnv.New64a()
	for _, v := range a {
		if err := c.reserve(2, len(v.Bytes)); err != nil {
			return value{}, err
		}
		c.buf = appendKey(c.buf[:0], v)
		hash.Write(c.buf)
	}
	// FNV leaves its high bits nearly alike for neighbouring numbers. These are SplitMix64's last steps.
	n := hash.Sum64()
	n = (n ^ n>>30) * 0xbf58476d1ce4e5b9
	n = (n ^ n>>27) * 0x94d049bb133111eb
	return batch.OfFloat(float64(n>>11) / (1 << 53)), nil
}

func unknownEncoding(name []byte) error {
	return sqlerr.InvalidArgument.New("unknown encoding %.80q", name).WithHint("use 'hex', 'base64' or 'escape'")
}

func encode(c *Call, a []value) (value, error) {
	const bytesPerLine = 57
	out := c.buf[:0]
	switch strings.ToLower(string(a[1].Bytes)) {
	case "hex":
		out = hex.AppendEncode(out, a[0].Bytes)
	case "base64":
		for line := range slices.Chunk(a[0].Bytes, bytesPerLine) {
			out = base64.StdEncoding.AppendEncode(out, line)
			if len(line) == bytesPerLine {
				out = append(out, '\n')
			}
		}
	case "escape":
		for _, b := range a[0].Bytes {
			switch {
			case b == 0 || b >= utf8.RuneSelf:
				out = append(out, '\\', '0'+b>>6, '0'+b>>3&7, '0'+b&7)
			case b == '\\':
				out = append(out, b, b)
			default:
				out = append(out, b)
			}
		}
	default:
		return value{}, unknownEncoding(a[1].Bytes)
	}
	return c.keep(batch.Text, out)
}

func decode(c *Call, a []value) (value, error) {
	switch strings.ToLower(string(a[1].Bytes)) {
	case "hex":
		return batch.Parse(batch.Bytea, append([]byte(`\x`), a[0].Bytes...))
	case "base64":
		out, err := base64.StdEncoding.AppendDecode(c.buf[:0], a[0].Bytes)
		if err != nil {
			return value{}, sqlerr.InvalidArgument.New("%.80q is not base64", a[0].Bytes)
		}
		return c.keep(batch.Bytea, out)
	case "escape":
		return batch.Parse(batch.Bytea, a[0].Bytes)
	}
	return value{}, unknownEncoding(a[1].Bytes)
}

func recode(to batch.Type) Scalar {
	return func(_ *Call, a []value) (value, error) {
		if name := string(a[1].Bytes); !strings.EqualFold(name, "UTF8") && !strings.EqualFold(name, "UTF-8") {
			return value{}, sqlerr.Unsupported.New("cannot convert the encoding %.80q", name).
				WithHint("use 'UTF8', or set the property Charset")
		}
		v, err := batch.Parse(batch.Text, a[0].Bytes)
		v.Type = to
		return v, err
	}
}
