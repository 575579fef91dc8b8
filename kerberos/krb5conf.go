package kerberos

import (
	"cmp"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	krbconfig "github.com/jcmturner/gokrb5/v8/config"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// krb5Conf is what we use of krb5.conf. gokrb5's own parser follows no includes, fails
// on Red Hat's dns_canonicalize_hostname=fallback, and panics on braces within a realm.
type krb5Conf struct {
	name     string              // for errors
	defaults map[string]string   // [libdefaults]
	kdcs     map[string][]string // by realm
	domains  map[string]string   // [domain_realm]
}

const maxIncludeDepth = 10

// loadKrb5Conf reads the file at path, or the usual ones if that is "".
func loadKrb5Conf(path string) (*krb5Conf, error) {
	c := &krb5Conf{name: path, defaults: map[string]string{}, kdcs: map[string][]string{}, domains: map[string]string{}}
	if path != "" {
		return c, c.read(path, 0)
	}
	c.name = cmp.Or(os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	for _, path := range filepath.SplitList(c.name) {
		// As for kinit, a missing file is no mistake, since DNS may name the KDCs.
		if _, err := os.Stat(path); os.IsNotExist(err) {
			continue
		}
		if err := c.read(path, 0); err != nil {
			return nil, err
		}
	}
	return c, nil
}

var includeLine = regexp.MustCompile(`^(include|includedir)\s+(\S.*?)\s*$`)

func (c *krb5Conf) read(path string, depth int) error {
	if depth > maxIncludeDepth {
		return sqlerr.File.New("the Kerberos configuration %s includes itself", path)
	}
	data, err := config.ReadFile("the Kerberos configuration", path)
	if err != nil {
		return err
	}
	var place []string // the section, and the braces that are open in it
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\ufeff")) {
		if m := includeLine.FindStringSubmatch(line); m != nil {
			if err := c.include(m[2], m[1] == "includedir", depth+1); err != nil {
				return err
			}
			continue
		}
		line = strings.TrimSpace(line)
		name, value, isSetting := strings.Cut(line, "=")
		name, value = strings.TrimRight(name, " \t*"), strings.TrimSpace(value)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			place = []string{section}
		case line[0] == '}' && len(place) > 1:
			place = place[:len(place)-1]
		case !isSetting || place == nil:
		case value == "" || value[0] == '{': // the brace may stand on the next line
			place = append(place, name)
		default:
			c.set(place, name, strings.Trim(value, `"`))
		}
	}
	return nil
}

// includedName matches the files that includedir takes, which leaves out backups.
var includedName = regexp.MustCompile(`^[\w-]+$|^[^.].*\.conf$`)

func (c *krb5Conf) include(path string, isDir bool, depth int) error {
	if !isDir {
		return c.read(path, depth)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return sqlerr.File.New("cannot read an includedir of %s: %w", c.name, err)
	}
	for _, entry := range entries {
		if entry.IsDir() || !includedName.MatchString(entry.Name()) {
			continue
		}
		if err := c.read(filepath.Join(path, entry.Name()), depth); err != nil {
			return err
		}
	}
	return nil
}

// set keeps the first value of a setting, as kinit does.
func (c *krb5Conf) set(place []string, name, value string) {
	switch {
	case len(place) == 1 && place[0] == "libdefaults":
		c.defaults[name] = cmp.Or(c.defaults[name], value)
	case len(place) == 1 && place[0] == "domain_realm":
		name = strings.ToLower(name)
		c.domains[name] = cmp.Or(c.domains[name], value)
	case len(place) == 2 && place[0] == "realms" && name == "kdc":
		address, _, _ := strings.Cut(value, " ")
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
		}
		c.kdcs[place[1]] = append(c.kdcs[place[1]], address)
	}
}

// forLibrary returns a configuration of its own for one client, which reorders the KDCs in it.
func (c *krb5Conf) forLibrary() *krbconfig.Config {
	conf := krbconfig.New()
	conf.LibDefaults.DefaultRealm = c.defaults["default_realm"]
	conf.LibDefaults.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, strings.ToLower(c.defaults["dns_lookup_kdc"]))
	if limit, err := strconv.Atoi(c.defaults["udp_preference_limit"]); err == nil {
		conf.LibDefaults.UDPPreferenceLimit = max(limit, 1) // to the library, only 1 means TCP
	}
	conf.LibDefaults.DefaultTGSEnctypeIDs = aesTypes
	for realm, kdcs := range c.kdcs {
		conf.Realms = append(conf.Realms, krbconfig.Realm{Realm: realm, KDC: slices.Clone(kdcs)})
	}
	for domain, realm := range c.domains {
		conf.DomainRealm[domain] = realm
		// To kinit, a name without a leading dot stands for the hosts below it too.
		if below := "." + domain; !strings.HasPrefix(domain, ".") && c.domains[below] == "" {
			conf.DomainRealm[below] = realm
		}
	}
	return conf
}
