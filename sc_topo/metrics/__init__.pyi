from ._agreement import overlapping_ratio as overlapping_ratio
from ._agreement import weighted_similarity as weighted_similarity
from ._contact_density import contact_density as contact_density
from ._domain_profile import domain_profile as domain_profile
from ._enrichment import boundary_enrichment as boundary_enrichment
from ._enrichment import histone_enrichment as histone_enrichment
from ._topology_entropy import topology_entropy as topology_entropy
