from autoscaler import load_objects, order, what_if


def decision(*objects, **options):
    """The what-if row of the only autoscaler."""
    (row,) = what_if(load_objects(objects), **options).decisions
    return row


def set_pass(*objects, **options):
    """The what-if row of the only set."""
    (row,) = what_if(load_objects(objects), **options).sets
    assert row.error is None
    return row


def order_of(*objects):
    (row,) = order(load_objects(objects)).orders
    return row
