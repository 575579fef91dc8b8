package main

import (
	_ "github.com/kafkasql/kafkasql/awsmskiam" // AuthScheme=AwsMskIam
	_ "github.com/kafkasql/kafkasql/kerberos"  // AuthScheme=Kerberos
)
