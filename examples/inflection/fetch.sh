# Sourced by the examples here: it leaves the shell in a new git repository that holds inflection 0.5.1.
export EXAMPLE=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
pip download --quiet --no-deps --no-binary inflection inflection==0.5.1
tar --no-same-owner -xzf inflection-0.5.1.tar.gz
cd inflection-0.5.1
git init --quiet --initial-branch main
git config user.name Example
git config user.email example@example.com
printf '__pycache__/\n' >> .gitignore
git add --all
git commit --quiet --message "inflection 0.5.1"
