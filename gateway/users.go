package gateway

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xdg-go/scram"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

const (
	usersVersion = 1
	// PostgreSQL's own numbers. Clients repeat the iterations at every login.
	scramIterations = 4096
	saltSize        = 16
)

// Rights says what a user may do with the topics and groups that they can reach.
type Rights string

// Each of the rights includes the ones before it.
const (
	Read  Rights = "read"  // SELECT, and the offsets of the user's groups
	Write Rights = "write" // INSERT and ProduceMessage
	Admin Rights = "admin" // CreateTopic, DeleteTopic, CreateSchema, CREATE TABLE and lasting views
)

// User is one login.
type User struct {
	Name string `json:"name"`
	// Verifier comes from NewVerifier, or from PostgreSQL's pg_authid.
	Verifier string `json:"verifier"`
	Rights   Rights `json:"rights"`
	// Topics and Groups are regular expressions for whole names. An empty list
	// allows none, though every connection may use its own random group.
	Topics []string `json:"topics"`
	Groups []string `json:"groups"`
}

type usersFile struct {
	Version int    `json:"version"`
	Users   []User `json:"users"`
}

// LoadUsers reads and checks a users file. The list is never nil.
func LoadUsers(path string) ([]User, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, sqlerr.File.New("cannot read the users file: %w", err).
			WithHint("kafkasql user add NAME --users FILE writes one")
	}
	users, err := parseUsers(bytes.TrimPrefix(data, []byte("\ufeff")))
	if err != nil {
		return nil, sqlerr.From(err, sqlerr.File).Prefix("users file %s: ", path)
	}
	return users, nil
}

func parseUsers(data []byte) ([]User, error) {
	var file usersFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	if file.Version != usersVersion {
		return nil, fmt.Errorf("it has version %d, and this kafkasql reads version %d", file.Version, usersVersion)
	}
	// A misspelt field must not pass for one that was left out.
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&usersFile{}); err != nil {
		return nil, err
	}
	return append([]User{}, file.Users...), checkUsers(file.Users)
}

// SaveUsers replaces a users file in one step. A new file is readable only by
// its owner, and an existing one keeps its mode.
func SaveUsers(path string, users []User) error {
	if err := checkUsers(users); err != nil {
		return err
	}
	data, err := json.MarshalIndent(usersFile{usersVersion, append([]User{}, users...)}, "", "  ")
	if err == nil {
		err = replaceFile(path, append(data, '\n'))
	}
	if err != nil {
		return sqlerr.File.New("cannot write the users file: %w", err)
	}
	return nil
}

func replaceFile(path string, data []byte) error {
	// Replacing a link would leave a removed user in the file that it points to.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	temp, err := os.CreateTemp(filepath.Dir(path), ".users-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if old, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, temp.Chmod(old.Mode().Perm()))
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

func checkUsers(users []User) error {
	seen := make(map[string]bool, len(users))
	for _, u := range users {
		if err := u.Check(); err != nil {
			return err
		}
		if _, ok := parseVerifier(u.Verifier); !ok {
			return sqlerr.InvalidArgument.New("user %q has no SCRAM-SHA-256 verifier", u.Name).
				WithHint("a password cannot be written there: use kafkasql user add")
		}
		if seen[u.Name] {
			return sqlerr.InvalidArgument.New("user %q is listed twice", u.Name)
		}
		seen[u.Name] = true
	}
	return nil
}

// Check reports what is wrong with the name, the rights or the patterns.
func (u User) Check() error {
	if u.Name == "" || !utf8.ValidString(u.Name) || strings.ContainsFunc(u.Name, unicode.IsControl) {
		return sqlerr.InvalidArgument.New("%q is not a valid user name", u.Name)
	}
	if u.Rights != Read && u.Rights != Write && u.Rights != Admin {
		return sqlerr.InvalidArgument.New("user %q has the unknown rights %q", u.Name, u.Rights).
			WithHint("use read, write or admin")
	}
	for _, pattern := range slices.Concat(u.Topics, u.Groups) {
		if _, err := regexp.Compile(pattern); err != nil {
			return sqlerr.InvalidArgument.New("user %q has the bad pattern %q: %w", u.Name, pattern, err).
				WithHint("a pattern is a regular expression, such as orders-.*")
		}
	}
	return nil
}

// NewVerifier returns a salted SCRAM-SHA-256 verifier of a password, in
// PostgreSQL's format.
func NewVerifier(password string) (string, error) {
	if password == "" {
		return "", sqlerr.InvalidArgument.New("the password is empty")
	}
	client, err := scram.SHA256.NewClient("", password, "")
	if err != nil {
		// Like PostgreSQL's clients, take a password that SASLprep refuses as it is.
		client, err = scram.SHA256.NewClientUnprepped("", password, "")
	}
	if err != nil {
		return "", sqlerr.Internal.New("cannot hash the password")
	}
	salt := randomBytes(saltSize)
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: scramIterations})
	if err != nil {
		return "", sqlerr.Internal.New("cannot hash the password: %w", err)
	}
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s",
		scramIterations, encode(salt), encode(stored.StoredKey), encode(stored.ServerKey)), nil
}

var verifierForm = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,8}):(.+)\$(.+):(.+)$`)

func parseVerifier(verifier string) (stored scram.StoredCredentials, ok bool) {
	parts := verifierForm.FindStringSubmatch(verifier)
	if parts == nil {
		return stored, false
	}
	var decoded [3][]byte
	for i, part := range parts[2:] {
		data, err := base64.StdEncoding.DecodeString(part)
		if err != nil {
			return stored, false
		}
		decoded[i] = data
	}
	stored.Iters, _ = strconv.Atoi(parts[1])
	stored.Salt, stored.StoredKey, stored.ServerKey = string(decoded[0]), decoded[1], decoded[2]
	return stored, len(stored.StoredKey) == sha256.Size && len(stored.ServerKey) == sha256.Size
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}
