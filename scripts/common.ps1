# What run.ps1 and test.ps1 share: installing the tools and building. For PowerShell 5.1 and 7.

Set-StrictMode -Version 3
$ErrorActionPreference = 'Stop'

$Root = Split-Path $PSScriptRoot
$Build = Join-Path $Root build
$Belay = Join-Path $Build belay.exe

# PROCESSOR_ARCHITECTURE would lie to a shell that is itself emulated.
$IsArm = $env:PROCESSOR_IDENTIFIER -like 'ARM*'
$Architecture = if ($IsArm) { 'arm64' } else { 'x64' }

# Visual Studio brings the compiler, the system's libraries, CMake, Ninja and vcpkg.
$Components = @(
    $(if ($IsArm) { 'VC.Tools.ARM64' } else { 'VC.Tools.x86.x64' })
    'VC.Llvm.Clang', 'VC.CMake.Project', 'Vcpkg'
) | ForEach-Object { "Microsoft.VisualStudio.Component.$_" }

function Write-Notice([string]$Text) { [Console]::Error.WriteLine($Text) }

function Exit-Script([string]$Problem) {
    Write-Notice $Problem
    exit 1
}

function Test-Program([string]$Name) { [bool](Get-Command $Name -ErrorAction SilentlyContinue) }

# Runs a program and returns whether it succeeded. Standard input and output are left to belay.
function Invoke-Aside([string]$Program, [string[]]$Arguments) {
    $ErrorActionPreference = 'Continue' # or 5.1 may take a line on stderr for a failure
    $global:LASTEXITCODE = 1
    @() | & $Program @Arguments | ForEach-Object { Write-Notice $_ }
    $LASTEXITCODE -eq 0
}

function Install-WithWinget([string]$Id, [string[]]$Options) {
    if (-not (Test-Program winget)) { return }
    Write-Notice "Installing through winget: $Id"
    $null = Invoke-Aside winget (@('install', '--exact', '--id', $Id) + $Options)
}

function Find-VisualStudio {
    $vswhere = Join-Path ${env:ProgramFiles(x86)} 'Microsoft Visual Studio/Installer/vswhere.exe'
    if (Test-Path -LiteralPath $vswhere) {
        & $vswhere -latest -products '*' -requires @Components -property installationPath
    }
}

function Enter-DeveloperShell {
    $isInside = $env:VSCMD_ARG_TGT_ARCH -eq $Architecture
    if ($isInside -and $env:VCPKG_ROOT -and (Test-Program clang-cl)) { return }
    if (-not (Find-VisualStudio)) {
        $add = @('Microsoft.VisualStudio.Workload.VCTools') + $Components -join ' --add '
        Install-WithWinget Microsoft.VisualStudio.2022.BuildTools @(
            '--override', "--passive --wait --includeRecommended --add $add")
    }
    $studio = Find-VisualStudio
    if (-not $studio) {
        Exit-Script "Add these in the Visual Studio Installer, then try again: $Components"
    }
    $ownVcpkg = $env:VCPKG_ROOT
    Import-Module (Join-Path $studio Common7/Tools/Microsoft.VisualStudio.DevShell.dll)
    $null = Enter-VsDevShell -VsInstallPath $studio -SkipAutomaticLocation `
        -DevCmdArguments "-no_logo -arch=$Architecture -host_arch=$Architecture"
    if ($ownVcpkg) { $env:VCPKG_ROOT = $ownVcpkg }
}

# A script shares its caller's environment, so what the action sets there is undone.
function Invoke-WithOwnEnvironment([scriptblock]$Action) {
    $before = [Environment]::GetEnvironmentVariables()
    try {
        & $Action
    } finally {
        foreach ($name in @([Environment]::GetEnvironmentVariables().Keys)) {
            if (-not $before.Contains($name)) { Remove-Item -LiteralPath "env:$name" }
        }
        foreach ($name in $before.Keys) {
            if ($before[$name]) { [Environment]::SetEnvironmentVariable($name, $before[$name]) }
        }
    }
}

# Without CMake's options, the folder keeps the ones that it has, and so is not built anew.
function Build-Belay([string[]]$Options = @()) {
    Enter-DeveloperShell
    if ($Options -or -not (Test-Path -LiteralPath (Join-Path $Build build.ninja))) {
        $configure = @('-S', $Root, '--preset', "windows-$Architecture") + $Options
        if (-not (Invoke-Aside cmake $configure)) { return $false }
    }
    Invoke-Aside cmake @('--build', $Build)
}
