fabricast_layer(scenarios USES collectives)
