"""Makes SQLite sort in memory, since a cell has no temporary folder. Only a cell that imports sqlite3 pays for it."""

from importlib.machinery import PathFinder


class Finder:
    """An entry for sys.meta_path, which changes `connect` as soon as sqlite3 has defined it."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        spec = PathFinder.find_spec(name, path, target) if name == "sqlite3.dbapi2" else None
        if spec:
            load = spec.loader.exec_module

            def exec_module(module):
                load(module)
                module.connect = _without_temporary_files(module.connect)

            spec.loader.exec_module = exec_module
        return spec


def _without_temporary_files(original):
    def connect(*arguments, **options):
        connection = original(*arguments, **options)
        connection.execute("pragma temp_store = memory")
        return connection

    return connect
