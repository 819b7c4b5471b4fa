fabricast_layer(topologies USES sim PRIVATE Boost::headers pugixml::pugixml)
