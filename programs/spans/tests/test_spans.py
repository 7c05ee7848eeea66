import unittest

from spans import merge


class MergeTest(unittest.TestCase):
    def test_no_spans_give_none(self) -> None:
        self.assertEqual(merge([]), [])

    def test_spans_apart_are_sorted(self) -> None:
        self.assertEqual(merge([(5, 6), (1, 2)]), [(1, 2), (5, 6)])

    def test_overlapping_spans_are_joined(self) -> None:
        self.assertEqual(merge([(1, 4), (3, 6)]), [(1, 6)])

    def test_a_span_within_another_adds_nothing(self) -> None:
        self.assertEqual(merge([(10, 90), (20, 30), (40, 50)]), [(10, 90)])

    def test_spans_that_touch_are_joined(self) -> None:
        self.assertEqual(merge([(1, 2), (2, 3), (4, 5)]), [(1, 3), (4, 5)])
