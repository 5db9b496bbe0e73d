from torchsvm.cli import main

main()
