from ._simulate_blobs import simulate_blobs as simulate_blobs
from ._simulate_counts import simulate_counts as simulate_counts
from ._simulate_genome import simulate_genome as simulate_genome
from ._simulate_markers import simulate_markers as simulate_markers
from ._simulate_polymer import simulate_polymer as simulate_polymer
from ._simulate_study import simulate_study as simulate_study
from ._simulate_tads import simulate_tads as simulate_tads
