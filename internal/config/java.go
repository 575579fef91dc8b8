package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/magiconair/properties"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const maxFileBytes = 1 << 20

// ReadFile reads a small file that a property names.
func ReadFile(property, path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		// The path of a key may be the key itself, pasted without its PEM lines.
		if pathErr, ok := errors.AsType[*os.PathError](err); ok && len(path) > 200 {
			err = pathErr.Err
		}
		return nil, sqlerr.File.New("cannot read %s: %w", property, err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, sqlerr.File.New("cannot read %s: %w", property, err)
	case len(data) > maxFileBytes:
		return nil, sqlerr.File.New("%s %q is larger than 1 MiB", property, path).WithHint("check the path")
	}
	return data, nil
}

func (c *Config) applyFile(path string) error {
	if path == "" {
		return nil
	}
	data, err := ReadFile("ConfigFile", path)
	if err != nil {
		return err
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	// The library does not continue a line across CRLF.
	text := strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
	file, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		return sqlerr.File.New("ConfigFile %q is not a Java properties file", path).WithHint(`look for a stray \u`)
	}
	var settings []Setting
	for _, name := range file.Keys() {
		value, _ := file.Get(name)
		// Java's own files are in Latin-1, which does no harm in a comment.
		if strings.ContainsRune(value, utf8.RuneError) && !utf8.Valid(data) {
			return sqlerr.File.New("ConfigFile %q has a value that is not UTF-8", path).WithHint("save it as UTF-8")
		}
		settings = append(settings, Setting{name, strings.TrimSpace(value)})
	}
	return c.applyKafka("ConfigFile", settings, nil)
}

// nextSetting matches the start of each setting of a list. A separator counts
// only before a name, as server lists hold commas and a JAAS line ends in ";".
var nextSetting = regexp.MustCompile(`(?:^|[;,\n])\s*([a-zA-Z][a-zA-Z0-9._]*)\s*=|"(?:[^"\\]|\\.)*"|'[^']*'`)

func (c *Config) applyList(source string, named *Config) error {
	list := strings.Trim(byName[strings.ToLower(source)].get(named), spaces+";,")
	if list == "" {
		return nil
	}
	var settings []Setting
	start := 0
	finish := func(end int) {
		if settings != nil {
			settings[len(settings)-1].Value = strings.Trim(list[start:end], spaces+";")
		}
	}
	for _, m := range nextSetting.FindAllStringSubmatchIndex(list, -1) {
		if m[2] < 0 {
			continue
		}
		if settings == nil && m[0] > 0 {
			break
		}
		finish(m[0])
		settings, start = append(settings, Setting{Name: list[m[2]:m[3]]}), m[1]
	}
	if settings == nil {
		return sqlerr.InvalidArgument.New("%s is not a list of name=value", source).
			WithHint(`write %s="client.id=reports;request.timeout.ms=20000"`, source)
	}
	finish(len(list))
	return c.applyKafka(source, settings, named)
}

// applyKafka applies settings under Kafka's names. They may not disagree with
// what named, if any, gives under ours.
func (c *Config) applyKafka(source string, settings []Setting, named *Config) error {
	j := &javaClient{c: c, named: named, source: source, values: map[string]string{}}
	for _, s := range settings {
		j.values[s.Name] = s.Value
	}
	for i, s := range settings {
		var err error
		apply, known := kafkaNames[s.Name]
		switch {
		case known:
			err = apply(j, s.Value)
		case slices.Contains(harmless, s.Name):
			err = errUnused
		case unsupported[s.Name] != "":
			if s.Value != "" {
				err = errors.New(unsupported[s.Name])
			}
		default:
			return unknownKafkaName(source, settings[:i+1])
		}
		if errors.Is(err, errUnused) {
			j.unused = append(j.unused, s.Name)
		} else if err != nil {
			return sqlerr.From(err, sqlerr.InvalidArgument).Prefix("%s in %s: ", s.Name, source)
		}
	}
	if j.unused != nil {
		c.notices = append(c.notices, fmt.Sprintf("%s has settings that have no effect here: %s", source, strings.Join(j.unused, ", ")))
	}
	return nil
}

var dottedName = regexp.MustCompile(`^[a-z]+(\.[a-z0-9_]+)+$`)

// unknownKafkaName reports the last of settings. The second line of a secret
// that lacks its backslash reads as a name, so an odd one is not shown.
func unknownKafkaName(source string, settings []Setting) error {
	name := settings[len(settings)-1].Name
	err := sqlerr.UnknownProperty.New("%s has the unknown setting %.80q", source, name)
	if len(settings) > 1 && !dottedName.MatchString(name) {
		err = sqlerr.UnknownProperty.New("%s has an unknown setting after %s", source, settings[len(settings)-2].Name)
	}
	return err.WithHint("remove it, or end the line before it with a backslash if it continues a value").Suggest(name, allKafkaNames())
}

// javaClient translates one source of Kafka's settings.
type javaClient struct {
	c, named *Config
	source   string
	values   map[string]string
	unused   []string // the names that have no effect
}

func (j *javaClient) set(name, value string) error {
	if err := j.c.Set(name, value, DSN); err != nil {
		return err
	}
	if p := byName[strings.ToLower(name)]; j.named != nil && j.named.given[p.index] && p.get(j.named) != p.get(j.c) {
		return sqlerr.InvalidArgument.New("it contradicts %s", name).WithHint("remove one of them")
	}
	return nil
}

// without reports whether security.protocol is given and leaves a layer, SSL or
// SASL, out. Java then ignores that layer's settings.
func (j *javaClient) without(layer string) bool {
	protocol, given := j.values["security.protocol"]
	return given && !strings.Contains(strings.ToUpper(protocol), layer)
}
