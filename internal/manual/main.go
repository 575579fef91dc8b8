// Command manual writes docs/reference.md from the tables in the code. Its tests
// keep the rest of the manual true.
package main

//go:generate go run . ../../docs/reference.md

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/procedures"
	"github.com/kafkasql/kafkasql/sys"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(reference()), 0o644); err != nil {
		log.Fatal(err)
	}
}

type page struct{ strings.Builder }

func (p *page) printf(format string, args ...any) { fmt.Fprintf(p, format, args...) }

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.printf("| %s ", strings.ReplaceAll(cell, "|", `\|`))
	}
	p.printf("|\n")
}

func (p *page) header(cells ...string) {
	p.row(cells...)
	p.printf("%s|\n", strings.Repeat("|---", len(cells)))
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func reference() string {
	p := &page{}
	p.printf("<!-- Written by `go generate ./internal/manual`. Do not edit. -->\n\n# Reference\n")
	p.properties()
	p.procedures()
	p.systemTables()
	return p.String()
}

func (p *page) properties() {
	p.printf("\n## Properties\n\nNames are in any case. A property marked * can also be set for one statement, with a trailing\n" +
		"`WITH (Name = value)`, and in the shell and the gateway for the connection, with `SET`.\n" +
		"A duration is in seconds (`30`, `0.5`) or in Go's style (`500ms`).\n")
	area := ""
	for _, property := range config.Properties() {
		if property.Area != area {
			area = property.Area
			p.printf("\n### %s\n\n", area)
			p.header("Name", "Values", "Default", "Meaning")
		}
		name := code(property.Name)
		if property.PerStatement {
			name += " *"
		}
		p.row(name, cmp.Or(property.Values, property.Type), code(property.Default), property.Description)
	}
}

func (p *page) procedures() {
	p.printf("\n## Procedures\n\n`CALL Name(value, Other => value)` takes arguments by position and by name, and\n" +
		"`EXEC Name Other = value` by name. Except in `CreateTopic` and `DeleteTopic`, `Topic` defaults to the property of that name.\n")
	for _, procedure := range procedures.All() {
		var result []string
		for _, c := range procedure.Columns {
			result = append(result, code(c.Name))
		}
		p.printf("\n### %s\n\n%s It returns %s.\n\n", procedure.Name, procedure.Description, strings.Join(result, ", "))
		p.header("Parameter", "Type", "Meaning")
		for _, param := range procedure.Params {
			kind := param.Type.String()
			if param.Required {
				kind += ", required"
			}
			p.row(code(param.Name), kind, param.Description)
		}
	}
}

func (p *page) systemTables() {
	p.printf("\n## System tables\n\nThey answer the same SQL as topics do. `Offset` and `Default` are keywords, so quote those names.\n\n")
	p.header("Table", "Holds", "Columns")
	for _, table := range sys.Tables() {
		var columns []string
		for _, c := range table.Columns {
			columns = append(columns, c.Name)
		}
		p.row(code(table.Name), table.Description, strings.Join(columns, ", "))
	}
}
