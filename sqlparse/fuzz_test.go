package sqlparse

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

func seed(f *testing.F) {
	f.Helper()
	for _, lines := range dataFiles(f) {
		for _, line := range lines {
			if sql, ok := sqlOf(line); ok {
				f.Add(sql)
			}
		}
	}
}

// validStatements returns the queries of TPC-H, and the project's SQL cases that have an answer.
func validStatements(t testing.TB) []string {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	var statements []string
	pieces, _ := Split(read("testdata/tpch.sql"))
	for _, piece := range pieces {
		statements = append(statements, piece.Text)
	}
	top, _ := filepath.Glob("../testdata/sql/*.test")
	nested, _ := filepath.Glob("../testdata/sql/*/*.test")
	for _, path := range append(top, nested...) {
		for paragraph := range strings.SplitSeq(read(path), "\n\n") {
			for strings.HasPrefix(paragraph, "#") {
				_, paragraph, _ = strings.Cut(paragraph, "\n")
			}
			if sql, answer, _ := strings.Cut(paragraph, "\n----\n"); !strings.HasPrefix(answer, "error") {
				statements = append(statements, sql)
			}
		}
	}
	return statements
}

func TestValidStatementsParse(t *testing.T) {
	statements := validStatements(t)
	if len(statements) < 400 {
		t.Errorf("found only %d statements", len(statements))
	}
	for _, sql := range statements {
		if _, err := Parse(sql); err != nil {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func checkError(t *testing.T, sql string, err error) {
	t.Helper()
	e, ok := errors.AsType[*sqlerr.Error](err)
	if !ok || errors.Is(err, sqlerr.Internal) || e.Position < 1 || e.Position > utf8.RuneCountInString(sql)+1 {
		t.Fatalf("%q: %v", sql, err)
	}
}

func FuzzLex(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, sql string) {
		tokens, err := Lex(sql)
		if err != nil {
			checkError(t, sql, err)
		}
		end := 0
		for _, token := range tokens {
			unquoted := token.Kind != QuotedToken && token.Kind != StringToken
			if token.Start < end || token.End <= token.Start || token.Pos != utf8.RuneCountInString(sql[:token.Start])+1 ||
				!utf8.ValidString(token.Text) || unquoted && token.Text != sql[token.Start:token.End] {
				t.Fatalf("%q: %+v", sql, token)
			}
			end = token.End
		}
	})
}

func FuzzSplit(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, script string) {
		pieces, _ := Split(script)
		for _, piece := range pieces {
			if utf8.ValidString(script) && !strings.HasPrefix(string([]rune(script)[piece.Pos:]), piece.Text) {
				t.Fatalf("%q: %+v is misplaced", script, piece)
			}
			if again, _ := Split(piece.Text); len(again) != 1 || again[0].Text != piece.Text {
				t.Fatalf("%q: %q splits into %+v", script, piece.Text, again)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	seed(f)
	for _, sql := range validStatements(f) {
		f.Add(sql)
	}
	f.Fuzz(checkParse)
}

// FuzzParseWords takes each byte for a word, which reaches further into the grammar than text does.
func FuzzParseWords(f *testing.F) {
	words := append(strings.Fields(`a b t.* ( ) ( ) , , , * 1 -1 'x' ? + - || = < ^ :: int trim( substring(
		position( CAST( EXTRACT( count( FOR leading day . ISNULL [a] [ ] : ~ ANY( ARRAY[ SIMILAR TO (SELECT`), Keywords...)
	f.Add([]byte{0, 15, 1})
	f.Fuzz(func(t *testing.T, choices []byte) {
		tail := strings.Join(each(choices, func(c byte) string { return words[int(c)%len(words)] }), " ")
		tail += strings.Repeat(")", max(strings.Count(tail, "(")-strings.Count(tail, ")"), 0))
		for _, head := range []string{"SELECT ", "SELECT a FROM t ORDER BY ", "INSERT INTO t VALUES (1) ", "CALL p "} {
			checkParse(t, head+tail)
		}
	})
}

func checkParse(t *testing.T, sql string) {
	t.Helper()
	s, err := Parse(sql)
	if err != nil {
		checkError(t, sql, err)
		return
	}
	// The printer marks a node that lacks a part.
	if tree := (printer{}).body(s.Body); tree == "" || strings.Contains(tree, lacking) {
		t.Fatalf("%q gives %q", sql, tree)
	}
}
