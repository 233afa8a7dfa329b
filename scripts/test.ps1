# Installs what is missing, builds, and runs the tests that hold on Windows. `all` adds their slow
# cases. The linters, the sanitizers and the other suites are in scripts/test.
. (Join-Path $PSScriptRoot common.ps1)

if ($args.Count -and "$args" -ne 'all') {
    Write-Notice 'usage: scripts\test.ps1 [all]'
    exit 2
}
$Slow = @(if ($args.Count) { '--slow' })
$Suites = @(Get-Content -LiteralPath (Join-Path $Root tests/portable.txt)) + 'tests/windows'
$Venv = Join-Path $Build venv
$Python = Join-Path $Venv Scripts/python.exe
$Totals = @{ Passed = 0; Failed = 0 }

function Add-Result([int]$Passed, [int]$Failed, [bool]$Succeeded) {
    $Totals.Passed += $Passed
    if (-not $Succeeded) { $Totals.Failed += [Math]::Max($Failed, 1) }
}

# `python` may be the Store's placeholder, so each candidate is asked for its version.
function Find-Python {
    $isRecent = '-c', 'import sys; sys.exit(sys.version_info < (3, 11))'
    'python', 'py', "$env:LOCALAPPDATA/Programs/Python/Python313/python.exe" |
        Where-Object { (Test-Program $_) -and (Invoke-Aside $_ $isRecent) } | Select-Object -First 1
}

function Install-Venv {
    $requirements, $stamp = (Join-Path $Root tests/requirements.txt), (Join-Path $Venv installed)
    $wanted = (Get-FileHash -LiteralPath $requirements).Hash
    if ($wanted -eq (Get-Content -LiteralPath $stamp -ErrorAction SilentlyContinue)) { return }
    # Not every package has a wheel for ARM64, but Windows on Arm runs x64 too.
    if (-not (Find-Python)) { Install-WithWinget Python.Python.3.13 '--architecture', x64 }
    $system = Find-Python
    if (-not $system) { Exit-Script 'the tests need Python 3.11 or later' }
    Write-Notice "Installing the Python packages of $requirements into $Venv"
    if (-not ((Invoke-Aside $system '-m', venv, $Venv) -and
            (Invoke-Aside $Python '-m', pip, install, '--quiet', '--requirement', $requirements))) {
        exit 1
    }
    Set-Content -LiteralPath $stamp $wanted
}

function Invoke-CTests {
    $ErrorActionPreference = 'Continue' # cmocka reports on stderr too
    $list = Join-Path $Build tests/suites.txt
    foreach ($program in Get-Content -LiteralPath $list -Encoding UTF8) {
        $output = @(& $program 2>&1 | ForEach-Object { "$_" })
        $cases = @($output -match '^\[ *OK \]').Count
        $succeeded = $cases -gt 0 -and $LASTEXITCODE -eq 0
        if (-not $succeeded) { $output }
        "$(Split-Path -Leaf $program): $cases ok"
        Add-Result $cases (@($output -match '^\[ RUN').Count - $cases) $succeeded
    }
}

function Invoke-Pytest {
    $ErrorActionPreference = 'Continue'
    $report = Join-Path $Build pytest.xml
    Remove-Item -LiteralPath $report -ErrorAction SilentlyContinue
    $env:PYTHONUTF8 = 1
    $folders = $Suites | ForEach-Object { Join-Path $Root $_ }
    & $Python -m pytest --quiet --numprocesses auto --junit-xml $report @Slow @folders
    $succeeded, $counts = ($LASTEXITCODE -eq 0), (0, 0)
    if (Test-Path -LiteralPath $report) {
        $counts = -split (& $Python (Join-Path $PSScriptRoot count_tests.py) $report)
    }
    Add-Result $counts[0] $counts[1] $succeeded
}

Invoke-WithOwnEnvironment {
    Install-Venv
    $isBuilt = Build-Belay '-DBELAY_TESTS=ON'
    Add-Result $isBuilt 0 $isBuilt
    if ($isBuilt) {
        Invoke-CTests
        Invoke-Pytest
    }
}
"$($Totals.Passed) passed, $($Totals.Failed) failed"
exit [int]($Totals.Failed -gt 0)
