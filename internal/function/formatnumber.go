package function

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/decimal"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

var (
	numberPattern = regexp.MustCompile(`(?is)FM|MI|PR|PL|SG|RN|TH|EEEE|"[^"]*"?|.`)
	otherPatterns = strings.Fields("PL RN TH EEEE V B C")
)

// numberFormat is a format of to_char for numbers, with G as a comma and D as a point.
type numberFormat struct {
	parts        []string
	whole, scale int // digits
	fill         bool
}

func isDigit(part string) bool { return part == "9" || part == "0" }

func parseNumberFormat(format string) (f numberFormat, err error) {
	for _, part := range numberPattern.FindAllString(format, -1) {
		switch upper := strings.ToUpper(part); {
		case slices.Contains(otherPatterns, upper):
			return f, sqlerr.Unsupported.New("to_char has no pattern %s for numbers", upper)
		case upper == "FM":
			f.fill = true
			continue
		case upper == "G":
			part = ","
		case upper == "D":
			part = "."
		case upper == "L":
			part = " "
		case upper == "S" || upper == "MI" || upper == "PR" || upper == "SG":
			part = upper
		case isDigit(part) && f.has("."):
			f.scale++
		case isDigit(part):
			f.whole++
		}
		f.parts = append(f.parts, part)
	}
	return f, nil
}

func (f numberFormat) has(part string) bool { return slices.Contains(f.parts, part) }

func formatNumber(c *Call, a []value) (value, error) {
	v := a[0]
	f, err := rememberFormat(c, a[1].Bytes, parseNumberFormat)
	if err != nil {
		return value{}, err
	}
	var digits []byte
	switch {
	case v.Type != batch.Double:
		digits = exact(v).Round(f.scale, decimal.HalfAway).Append(nil)
	case !finite(v.Float):
		return text(v.AppendText(nil))
	default:
		digits = strconv.AppendFloat(nil, v.Float, 'f', f.scale, 64)
	}
	cells := f.cells(string(wholeDigits(digits)), string(fractionDigits(digits)))
	return batch.OfText(f.write(digits[0] == '-', cells)), nil
}

// cells returns what stands for each digit of the format: a blank for one left out.
func (f numberFormat) cells(whole, fraction string) string {
	if len(whole) > f.whole {
		return strings.Repeat("#", f.whole+f.scale)
	}
	places := strings.Join(slices.DeleteFunc(slices.Clone(f.parts), func(part string) bool { return !isDigit(part) }), "")
	if f.fill {
		kept := max(len(strings.TrimRight(fraction, "0")), strings.LastIndex(places, "0")+1-f.whole)
		fraction = fraction[:kept]
	}
	least := 0
	if first := strings.Index(places[:f.whole], "0"); first >= 0 {
		least = f.whole - first
	} else if fraction == "" {
		least = min(1, f.whole)
	}
	whole = strings.Repeat("0", max(least-len(whole), 0)) + whole
	return strings.Repeat(" ", f.whole-len(whole)) + whole + fraction + strings.Repeat(" ", f.scale-len(fraction))
}

func (f numberFormat) write(negative bool, cells string) string {
	var out strings.Builder
	blank := " "
	if f.fill {
		blank = ""
	}
	pick := func(minus, plus string) string {
		if negative {
			return minus
		}
		return plus
	}
	// The sign clings to the first digit, unless the format places it.
	sign, started := pick("-", blank), false
	signAt, firstDigit := slices.Index(f.parts, "S"), slices.IndexFunc(f.parts, isDigit)
	switch {
	case f.has("MI") || f.has("SG") || signAt > firstDigit:
		sign = ""
	case f.has("PR"):
		sign = pick("<", blank)
	case signAt >= 0:
		sign = pick("-", "+")
	}
	for i, part := range f.parts {
		if isDigit(part) {
			part, cells = cells[:1], cells[1:]
			if part == " " {
				out.WriteString(blank)
				continue
			}
		} else if part != "." {
			switch {
			case part == "," && !started:
				part = blank
			case part == "S" && i < firstDigit:
				part = ""
			case part == "S" || part == "SG":
				part = pick("-", "+")
			case part == "MI":
				part = pick("-", blank)
			case part == "PR":
				part = pick(">", blank)
			}
			out.WriteString(strings.Trim(part, `"`))
			continue
		}
		out.WriteString(sign + part)
		sign, started = "", true
	}
	return out.String()
}
