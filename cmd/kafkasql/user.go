package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kafkasql/kafkasql/gateway"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// usersPath is the value of --users.
type usersPath string

func newUserCommand() *cobra.Command {
	var path usersPath
	cmd := &cobra.Command{
		Use:   "user",
		Short: "Edit the gateway's users file",
		Long: `Edit the users file of 'kafkasql serve'. A running gateway reads it again at SIGHUP.

A password is asked for on the terminal, or else read as the first line of
stdin. The file keeps only a salted SCRAM verifier of it.`,
		Example: `  kafkasql user add reports --users users.json --topics 'orders|shop\..*'
  kafkasql user add loader --users users.json --rights write --topics '.*' --groups 'loader-.*' < password.txt`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say add, password, remove or list") },
	}
	cmd.PersistentFlags().StringVar((*string)(&path), "users", "", "the users `FILE`")
	cobra.CheckErr(cmd.MarkPersistentFlagRequired("users"))
	cmd.AddCommand(newUserAddCommand(&path), &cobra.Command{
		Use: "password NAME", Short: "Change a user's password", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return path.edit(args[0], func(users []gateway.User, i int) (_ []gateway.User, err error) {
				users[i].Verifier, err = askVerifier(args[0])
				return users, err
			})
		},
	}, &cobra.Command{
		Use: "remove NAME", Short: "Remove a user", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return path.edit(args[0], func(users []gateway.User, i int) ([]gateway.User, error) {
				return slices.Delete(users, i, i+1), nil
			})
		},
	}, &cobra.Command{
		Use: "list", Short: "List the users and their rights", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return path.list(cmd.OutOrStdout()) },
	})
	return cmd
}

func newUserAddCommand(path *usersPath) *cobra.Command {
	var user gateway.User
	cmd := &cobra.Command{
		Use: "add NAME", Short: "Add a user, and create the file if need be", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			user.Name = args[0]
			return path.add(user)
		},
	}
	cmd.Flags().StringVar((*string)(&user.Rights), "rights", string(gateway.Read), "read, write or admin")
	cmd.Flags().StringArrayVar(&user.Topics, "topics", nil, "regular `expression` for whole topic names; '.*' is all (repeatable)")
	cmd.Flags().StringArrayVar(&user.Groups, "groups", []string{}, "regular `expression` for whole group names (repeatable)")
	cobra.CheckErr(cmd.MarkFlagRequired("topics"))
	completeWith(cmd, "rights", []string{string(gateway.Read), string(gateway.Write), string(gateway.Admin)}, 0)
	return cmd
}

func (p usersPath) add(user gateway.User) error {
	if err := user.Check(); err != nil {
		return usageError{err}
	}
	for _, pattern := range user.Topics {
		// No topic's name has a comma, so outside braces and brackets it is meant as a list.
		if strings.Contains(pattern, ",") && !strings.ContainsAny(pattern, "{[") {
			return usagef("--topics takes a regular expression, not a list: write '%s'", strings.ReplaceAll(pattern, ",", "|"))
		}
	}
	users, err := gateway.LoadUsers(string(p))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.ContainsFunc(users, func(u gateway.User) bool { return u.Name == user.Name }) {
		return sqlerr.InvalidArgument.New("user %q exists", user.Name).
			WithHint("use 'kafkasql user password', or edit the rights and patterns in %s", p)
	}
	user.Verifier, err = askVerifier(user.Name)
	if err != nil {
		return err
	}
	return gateway.SaveUsers(string(p), append(users, user))
}

// edit calls change with the users and the index of the named one, and saves what it returns.
func (p usersPath) edit(name string, change func(users []gateway.User, i int) ([]gateway.User, error)) error {
	users, err := gateway.LoadUsers(string(p))
	if err != nil {
		return err
	}
	var names []string
	for i, user := range users {
		if user.Name == name {
			users, err = change(users, i)
			if err != nil {
				return err
			}
			return gateway.SaveUsers(string(p), users)
		}
		names = append(names, user.Name)
	}
	return sqlerr.InvalidArgument.New("there is no user %q in %s", name, p).Suggest(name, names)
}

func (p usersPath) list(out io.Writer) error {
	users, err := gateway.LoadUsers(string(p))
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tRIGHTS\tTOPICS\tGROUPS")
	for _, u := range users {
		fmt.Fprintf(table, "%s\t%s\t%v\t%v\n", u.Name, u.Rights, u.Topics, u.Groups)
	}
	return table.Flush()
}

func askVerifier(name string) (string, error) {
	stdin := int(os.Stdin.Fd())
	if !term.IsTerminal(stdin) {
		lines := bufio.NewScanner(os.Stdin)
		if !lines.Scan() && lines.Err() != nil {
			return "", fmt.Errorf("cannot read the password: %w", lines.Err())
		}
		return gateway.NewVerifier(strings.TrimPrefix(lines.Text(), "\ufeff"))
	}
	var typed [2]string
	for i, prompt := range []string{"Password for " + name + ": ", "Again: "} {
		fmt.Fprint(os.Stderr, prompt)
		password, err := term.ReadPassword(stdin)
		fmt.Fprintln(os.Stderr)
		if err != nil {
			return "", fmt.Errorf("cannot read the password: %w", err)
		}
		typed[i] = string(password)
	}
	if typed[0] != typed[1] {
		return "", errors.New("the passwords differ")
	}
	return gateway.NewVerifier(typed[0])
}
