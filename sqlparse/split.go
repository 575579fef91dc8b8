package sqlparse

// Piece is one statement of a script, from its first token to its last.
type Piece struct {
	Text string
	// Pos counts the characters of the script before Text.
	Pos int
}

// Split cuts a script at its semicolons and drops empty statements. Faults are
// left for Parse to find. The script is complete when it ends with a semicolon
// outside quotes and comments.
func Split(script string) (statements []Piece, complete bool) {
	start, open := 0, false
	for s := (scanner{sql: script}); s.scan(); {
		complete = s.token.key == ";"
		if complete {
			open, s.brackets = false, 0
			continue
		}
		if !open {
			start, open = s.token.Start, true
			statements = append(statements, Piece{Pos: s.token.Pos - 1})
		}
		statements[len(statements)-1].Text = script[start:s.token.End]
	}
	return statements, complete
}
