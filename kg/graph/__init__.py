"""The catalog as RDF in Oxigraph, and the questions that are asked of it in SPARQL."""
