from mmintent.cli import main

main()
