"""TEC-U on arrays: neighbours, merging, combination, contraction and the tests of each split."""
