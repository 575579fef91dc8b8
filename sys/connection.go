package sys

import (
	"context"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/config"
	"github.com/kafkasql/kafkasql/schema"
)

var connectionProps = &Table{
	Name: "sys_connection_props", Description: "Every property with its value. Secrets are masked.",
	Columns: []schema.Column{
		text("Name"), text("Value"), text("Default"), text("Type"), text("Values"), text("Category"),
		boolean("IsPerStatement"), boolean("IsSecret"), text("Description"),
	},
	fill: func(_ context.Context, e Engine, _ needs, out *batch.Batch) error {
		for _, p := range config.Properties() {
			out.AppendRow(str(p.Name), str(e.Property(p)), str(p.Default), str(p.Type), str(p.Values), str(p.Area),
				batch.OfBool(p.PerStatement), batch.OfBool(p.Secret), str(p.Description))
		}
		return nil
	},
}

// Query is a row of sys_queries.
type Query struct {
	ID                             int64
	User, SQL, Executor            string
	Started                        time.Time
	Duration                       time.Duration
	Messages, Bytes, Rows, Skipped int64
	Cached                         int64
	Ended, Error                   string
	Notices                        []string
}

var queries = &Table{
	Name: "sys_queries", Description: "Recent statements. Messages were fetched, and Cached ones needed no fetch. Ended says why each ended, and is NULL while it runs.",
	Columns: []schema.Column{
		number("QueryId"), text("UserName"), text("Statement"), text("Executor"),
		{Name: "Started", Type: batch.TimestampTZ}, {Name: "Seconds", Type: batch.Double},
		number("Messages"), number("Bytes"), number("Rows"), number("Skipped"), text("Ended"), text("Error"), text("Notices"),
		number("Cached"),
	},
	fill: func(_ context.Context, e Engine, _ needs, out *batch.Batch) error {
		for _, q := range e.Queries() {
			out.AppendRow(num(q.ID), str(q.User), str(q.SQL), str(q.Executor), moment(q.Started), batch.OfFloat(q.Duration.Seconds()),
				num(q.Messages), num(q.Bytes), num(q.Rows), num(q.Skipped), str(q.Ended), str(q.Error), str(strings.Join(q.Notices, "\n")),
				num(q.Cached))
		}
		return nil
	},
}
