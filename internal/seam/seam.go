// Package seam lets the command call into a public package without adding a
// name to that package's API.
package seam

// NewGateway is set by package gateway to a
//
//	func(config.Config, gateway.Options, gateway.Rights) (*gateway.Server, error)
//
// The command has built its Config already, and must not have gateway.New build
// it again: ConfigFile may be a pipe, which can be read only once. The rights, unless
// "", are everyone's where there are no users.
var NewGateway any
