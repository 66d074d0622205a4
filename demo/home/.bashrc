# shellcheck shell=bash
PS1='\W \$ '
tour
