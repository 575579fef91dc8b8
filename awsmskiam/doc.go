// Package awsmskiam adds AuthScheme=AwsMskIam, the IAM login of Amazon MSK, to the
// kafkasql driver. Import it for that effect:
//
//	import _ "github.com/kafkasql/kafkasql/awsmskiam"
//
// Then connect to the cluster's IAM port, with TLS:
//
//	BootstrapServers=b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com:9098;UseSSL=true;AuthScheme=AwsMskIam
//
// The package is tested against a mock that checks the signature. It has not met AWS itself.
//
// # Who logs in
//
// The credentials are the AWS SDK's usual ones: from the environment, a web identity,
// the files in ~/.aws (with SSO and credential_process), the container or the instance.
//
// AwsProfile picks a profile, whatever keys the environment has. AwsRoleArn names a
// role to assume with the credentials, under AwsRoleSessionName and with AwsExternalId.
// A profile or role that fails is an error: no other credentials stand in for it. As in
// the AWS CLI, a profile that names no credentials takes the container's or the instance's.
//
// Credentials that expire are replaced when four fifths of their life have passed.
// Keys in ~/.aws are read again for every new connection, so they may be rotated
// while the program runs.
//
// # The region
//
// A login is signed for the region in the broker's host name. If that has none, as
// behind a custom domain, the region is AWS_REGION, or else the profile's.
package awsmskiam
