# shellcheck shell=bash
# Source packages from any release of Debian. The machine's own apt state is left alone.

# known_archive PATTERN: the first of the machine's package archives that matches.
known_archive() {
    # shellcheck disable=SC2016  # apt expands this, not the shell
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 2>/dev/null | grep -m1 -E "$1" || true
}

# download_source FOLDER ARCHIVE SUITE PACKAGE
download_source() {
    local work=$1 archive=$2 suite=$3 package=$4
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    local private=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache"
        -o "APT::Sandbox::User=$(id -un)")
    rm -rf "$work"
    [[ -n $archive ]] && command -v apt-get >/dev/null || return 1
    mkdir -p "$work/lists/partial" "$work/cache"
    echo "deb-src [signed-by=$keyring] $archive $suite main" >"$work/sources.list"
    (cd "$work" && apt-get -qq "${private[@]}" update &&
        apt-get -qq "${private[@]}" source --download-only "$package") >&2
}
