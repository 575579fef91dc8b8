package function

// WeighRegexp asks for the bytes that a regular expression takes, before it is compiled.
func WeighRegexp(source string, ask func(bytes int64) error) error {
	c := Call{Ask: ask}
	c.findMemos()
	return c.weighRegexp([]byte(source))
}
