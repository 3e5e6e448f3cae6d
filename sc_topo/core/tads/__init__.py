"""TEC-O on arrays.

`band` reads a contact map near its diagonal, `evidence` finds where a boundary stands out from
noise, `partition` is the exact dynamic programme, and `nesting` runs them level by level.

Kernels fill arrays that they are given: numba turns Ctrl-C into a `SystemError` when a kernel
returns new ones.
"""
