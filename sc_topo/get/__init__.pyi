from ._hierarchy import hierarchy as hierarchy
from ._linkage import linkage as linkage
from ._newick import newick as newick
