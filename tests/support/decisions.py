from autoscaler import load_objects, what_if


def decision(*objects, **options):
    """The what-if row of the only autoscaler."""
    (row,) = what_if(load_objects(objects), **options).decisions
    return row
