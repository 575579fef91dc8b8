package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kafkasql/kafkasql/internal/config"
)

const dsnVariable = "KAFKASQL_DSN"

// clusterFlags say which cluster to use, and how.
type clusterFlags struct {
	dsn, brokers, group string
	properties          []string
}

// add gives cmd the flags that name a cluster and set its properties.
func (f *clusterFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dsn, "dsn", "", "connection `string`: Name=Value;... or kafka://host:port (default $"+dsnVariable+")")
	cmd.Flags().StringVarP(&f.brokers, "brokers", "b", "", "`HOST:PORT` of a broker, or several with commas")
	f.addProperties(cmd)
}

func (f *clusterFlags) addProperties(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.properties, "property", "X", nil, "set a property, as `Name=Value` (repeatable)")
	var names []string
	for _, p := range config.Properties() {
		names = append(names, p.Name+"=")
	}
	completeWith(cmd, "property", names, cobra.ShellCompDirectiveNoSpace)
}

// addGroup is for commands that read topics themselves.
func (f *clusterFlags) addGroup(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.group, "group", "g", "", "consumer `group` to read as (ConsumerGroupId)")
}

// config puts the flags on top of the DSN. The environment's DSN counts only
// without --dsn and -b, so that its password never goes to another cluster.
func (f *clusterFlags) config() (config.Config, error) {
	dsn := f.dsn
	if dsn == "" && f.brokers == "" {
		dsn = os.Getenv(dsnVariable)
	}
	settings, err := config.ParseSettings(dsn)
	if err != nil {
		return config.Config{}, usageError{err}
	}
	for _, property := range f.properties {
		name, value, ok := strings.Cut(property, "=")
		if !ok {
			return config.Config{}, usagef("-X takes Name=Value")
		}
		settings = append(settings, config.Setting{Name: strings.TrimSpace(name), Value: value})
	}
	if f.brokers != "" {
		settings = append(settings, config.Setting{Name: "BootstrapServers", Value: f.brokers})
	}
	if f.group != "" {
		settings = append(settings, config.Setting{Name: "ConsumerGroupId", Value: f.group})
	}
	cfg, err := config.Build(settings)
	switch {
	case err != nil:
		return cfg, usageError{err}
	case len(cfg.BootstrapServers) == 0:
		return cfg, usagef("no cluster is named: give -b HOST:PORT or --dsn, set %s, or try 'kafkasql demo'", dsnVariable)
	}
	return cfg, nil
}

// completeWith gives the shell's completion the values of a flag.
func completeWith(cmd *cobra.Command, flag string, values []string, directive cobra.ShellCompDirective) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, directive|cobra.ShellCompDirectiveNoFileComp)))
}
