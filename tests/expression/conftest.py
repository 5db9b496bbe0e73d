from tests.files.conftest import in_an_empty_folder, torchsvm_command  # noqa: F401
