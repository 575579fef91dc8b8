package parquetfile

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// cursor passes over the values of one leaf in one row group.
type cursor struct {
	pages  parquet.Pages // nil at the end
	page   parquet.Page
	values parquet.ValueReader // nil at the page's end
	// buffer points into the page, so a value is good only until the next is asked for.
	buffer []parquet.Value
	at     int
}

func (c *cursor) open(chunk parquet.ColumnChunk) {
	c.pages = chunk.Pages()
	if c.buffer == nil {
		c.buffer = make([]parquet.Value, 0, valuesAtOnce)
	}
}

func (c *cursor) more() bool {
	for c.at == len(c.buffer) && c.pages != nil {
		if c.values == nil {
			c.turnPage()
			continue
		}
		n, err := c.values.ReadValues(c.buffer[:cap(c.buffer)])
		c.buffer, c.at = c.buffer[:n], 0
		if err != nil && !errors.Is(err, io.EOF) {
			fail(err)
		}
		if err != nil || n == 0 {
			c.values = nil
		}
	}
	return c.at < len(c.buffer)
}

func (c *cursor) turnPage() {
	parquet.Release(c.page)
	c.page = nil
	page, err := c.pages.ReadPage()
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a page that was cut short
		c.close()
		return
	}
	if err != nil {
		fail(err)
	}
	c.page, c.values = page, page.Values()
}

// peek returns the next value, which must be there.
func (c *cursor) peek() *parquet.Value {
	if c.at == len(c.buffer) && !c.more() {
		fail(errors.New("a column has fewer values than its row group has rows"))
	}
	return &c.buffer[c.at]
}

func (c *cursor) take() *parquet.Value {
	v := c.peek()
	c.at++
	return v
}

func (c *cursor) close() {
	if c.pages != nil {
		parquet.Release(c.page)
		_ = c.pages.Close() // it only gives buffers back
	}
	c.pages, c.page, c.values = nil, nil, nil
}
