from ._graphs import graphs as graphs
