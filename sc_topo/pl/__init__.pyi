from ._compare import compare as compare
from ._contact_decay import contact_decay as contact_decay
from ._contacts import contacts as contacts
from ._entropy import entropy as entropy
from ._levels import levels as levels
from ._saddle import saddle as saddle
from ._spectrum import spectrum as spectrum
from ._tec_tree import tec_tree as tec_tree
