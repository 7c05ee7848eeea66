import unittest

from spans import merge


class MergeTest(unittest.TestCase):
    def test_no_spans_give_none(self) -> None:
        self.assertEqual(merge([]), [])

    def test_spans_apart_are_sorted(self) -> None:
        self.assertEqual(merge([(5, 6), (1, 2)]), [(1, 2), (5, 6)])

    def test_overlapping_spans_are_joined(self) -> None:
        self.assertEqual(merge([(1, 4), (3, 6)]), [(1, 6)])
